"""The quantum CNN's circuits as data: which gates act on which of the five qubits."""

from dataclasses import dataclass

QUBITS = 5
ROUND_PARAMETERS = 21

Step = tuple[str, int, int]
"""A gate on two qubits: a Pauli word or "CNOT", its parameter in the round, and that one's sign."""


def _turn(side: int, first: int) -> list[Step]:
    return [(f"I{axis}" if side else f"{axis}I", first + n, 1) for n, axis in enumerate("XYZ")]


STEPS: dict[str, list[Step]] = {
    "Conv": [
        *_turn(0, 0),
        *_turn(1, 3),
        *[("ZZ", 6, 1), ("YY", 7, 1), ("XX", 8, 1)],
        *_turn(0, 9),
        *_turn(1, 12),
    ],
    "Pool": [
        *_turn(1, 15),
        *_turn(0, 18),
        ("CNOT", 0, 0),
        *[(word, parameter, -1) for word, parameter, _ in reversed(_turn(1, 15))],
    ],
}


@dataclass(frozen=True)
class Block:
    """A "Conv" on two qubits, or a "Pool" from the first into the second."""

    kind: str
    qubits: tuple[int, int]
    round: int


@dataclass(frozen=True)
class Layout:
    """Blocks in time order, run by each of `filters` circuits; Z is read on the qubits `read`."""

    title: str
    filters: int
    blocks: tuple[Block, ...]
    read: tuple[int, ...]

    @property
    def parameters(self) -> int:
        """How many angles one filter has. All blocks of a round share its 21."""
        return ROUND_PARAMETERS * (self.blocks[-1].round + 1)


def _round(number: int, convs: list[tuple[int, int]], pools: list[tuple[int, int]]) -> list[Block]:
    return [Block("Conv", pair, number) for pair in convs] + [
        Block("Pool", pair, number) for pair in pools
    ]


_NEIGHBOURS = [(0, 1), (2, 3), (1, 2), (3, 4)]
LAYOUTS = {
    "multi": Layout(
        "Multi-filter (3 × 21)", 3, (*_round(0, _NEIGHBOURS, [(0, 1), (2, 3)]),), (0, 1, 2, 3, 4)
    ),
    "single": Layout(
        "Single filter (63)",
        1,
        (
            *_round(0, _NEIGHBOURS, [(0, 1)]),
            *_round(1, [(1, 2), (3, 4), (2, 3), (4, 1)], [(1, 3), (2, 4)]),
            *_round(2, [(3, 4), (4, 3)], [(3, 4)]),
        ),
        (4,),
    ),
}
