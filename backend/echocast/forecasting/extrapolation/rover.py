"""ROVER-style variational optical flow (Woo and Wong, 2017), after Bruhn et al. (2005).

It minimises  sum G_rho * (I_x u + I_y v + I_t)^2 + alpha (|grad u|^2 + |grad v|^2).
Reconstructed: the 0-255 intensity scale, sigma on small grids, the pyramid and the solver.
"""

import cv2
import numpy as np

from echocast.forecasting.extrapolation.advection import pixel_positions, resize, sample
from echocast.quantity import Field

VARIANT_WEIGHTS = {1: (1.0,), 2: (0.5, 0.5), 3: (0.7, 0.2, 0.1)}
"""Each variant's weights for the latest flows, newest first."""

ALPHA = 2000.0
RHO = 1.5
WARPS = 3
ITERATIONS = 50
COARSEST_SIDE = 8
_NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4


def rover_flow(earlier: Field, later: Field) -> Field:
    """(y, x, 2) motion (dx, dy) in pixels between two finite (y, x) frames scaled 0-255."""
    sigma = 1.5 if max(earlier.shape) <= 128 else 4.5
    pyramid = [cv2.GaussianBlur(np.dstack([earlier, later]).astype(np.float32), (0, 0), sigma)]
    while min(pyramid[-1].shape[:2]) >= 2 * COARSEST_SIDE:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    flow = np.zeros(pyramid[-1].shape, np.float32)
    for pair in reversed(pyramid):
        growth = np.divide(pair.shape[1::-1], flow.shape[1::-1], dtype=np.float32)
        flow = resize(flow, pair.shape) * growth
        first, second = (np.asarray(frame, np.float32) for frame in cv2.split(pair))
        for _ in range(WARPS):
            flow = _refine(first, second, flow)
    return flow


def _refine(first: Field, second: Field, flow: Field) -> Field:
    """Linearise round `flow`, then solve the Euler-Lagrange equations by Jacobi iteration."""
    warped = sample(second, pixel_positions(first.shape) + flow)
    mean = (first + warped) / 2
    ix = cv2.Sobel(mean, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    iy = cv2.Sobel(mean, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
    u, v = cv2.split(flow)
    it = warped - first - ix * u - iy * v
    xx, xy, yy, xt, yt = (
        cv2.GaussianBlur(product / (4 * ALPHA), (0, 0), RHO)
        for product in (ix * ix, ix * iy, iy * iy, ix * it, iy * it)
    )
    determinant = (1 + xx) * (1 + yy) - xy * xy
    uu, uv, vv = (1 + yy) / determinant, -xy / determinant, (1 + xx) / determinant
    for _ in range(ITERATIONS):
        pull_u = cv2.filter2D(u, -1, _NEIGHBOURS, borderType=cv2.BORDER_REPLICATE) - xt
        pull_v = cv2.filter2D(v, -1, _NEIGHBOURS, borderType=cv2.BORDER_REPLICATE) - yt
        u, v = uu * pull_u + uv * pull_v, uv * pull_u + vv * pull_v
    return np.dstack([u, v])
