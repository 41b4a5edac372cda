// Reading the bytes that payload.py packs.

const READING_BYTES = 256 * 4;

async function inflate(bytes) {
  const { readable, writable } = new DecompressionStream("deflate");
  const writer = writable.getWriter();
  writer.write(bytes);
  writer.close();
  return new Response(readable).arrayBuffer();
}

function parseJson(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

/** The header, with `picture(name)` to get at the pictures. `previous` lends what it inflated. */
async function readAnimation(bytes, previous) {
  const length = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const header = parseJson(bytes.subarray(4, 4 + length));
  let end = 4 + length;
  const inflating = header.streams.map(async ([name, size]) => {
    const stream = bytes.subarray(end, (end += size));
    return [name, previous?.buffers.get(name) ?? (await inflate(stream))];
  });
  const buffers = new Map(await Promise.all(inflating));
  const [columns, rows] = header.size.map((side) => Math.ceil(side / header.factor));

  function picture(name) {
    if (!name) return null;
    const buffer = buffers.get(name);
    const start = buffer.byteLength - rows * columns;
    const readings = Array.from(
      { length: start / READING_BYTES },
      (_, index) => new Float32Array(buffer, index * READING_BYTES, 256),
    );
    return { codes: new Uint8Array(buffer, start), readings };
  }

  for (const scale of Object.values(header.scales)) {
    scale.colours = new Uint32Array(Uint8Array.from(scale.table).buffer);
  }
  const [map, motion] = [header.map, header.motion].map((name) => parseJson(buffers.get(name)));
  return { ...header, place: header.map, map, motion, buffers, columns, rows, picture };
}
