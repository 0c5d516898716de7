// Reads what ../html_columns.c writes: for each column a line "NAME COUNT BYTES", then that many bytes.
// A text.* column is lines. Any other is varints, whose two low bits say: 0 whole, 1 whole and negative,
// 2 a double follows. Columns marked (+) hold the step from the entry before.
//
//   STYLE.climb, .frame   nodes in depth-first order: steps to go up first, and the frame (0: the one
//                         that the parent's frame called last)
//   STYLE.rowNode (+)     each row's node
//   STYLE.rowOrigin (+)   where that is a path of holders, the node of the allocation stack; else 0
//   frame.*               name (+), file, module: lines of text.names and text.paths, from 1; line; inlined;
//                         stripped (it has no name because its module has none); isClass (of a Ruby object)
//   row.*                 side (1 for the base), heap, process, leak, suppressed,
//                         test (a line of text.tests), mapped (1 for mappings in the heap `all`)
//   METRIC.*, cohort.*    the fields of Amount; only bytes and blocks if nothing was sampled
//   cohort.*              row (+), born, from, died, as in struct mt_cohort
//   bucket.*              row (+), slot (65 * kind + bucket), count
// Only a page with a snapshot has STYLE.rowOrigin, held.* and pinned.*.

/** A Response could do this, but in Firefox it also reports a damaged stream as an error that none can catch.
 * @param {ReadableStream<Uint8Array>} stream */
async function readAll(stream) {
    const reader = stream.getReader(),
        chunks = [];
    for (let next; !(next = await reader.read()).done; ) chunks.push(next.value);
    const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
    let at = 0;
    for (const chunk of chunks) {
        whole.set(chunk, at);
        at += chunk.length;
    }
    return whole;
}

/** Inflates the base64 text of an element. @param {string} id */
export async function unpack(id) {
    const text = atob(document.getElementById(id)?.textContent ?? '');
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const inflater = new DecompressionStream('deflate');
    const writer = inflater.writable.getWriter();
    const written = writer.write(packed).then(() => writer.close());
    const [plain] = await Promise.all([readAll(inflater.readable), written]);
    return plain;
}

/** @param {Uint8Array} bytes @param {Int32Array | Float64Array} out */
function decodeNumbers(bytes, out) {
    const doubles = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let i = 0, at = 0; i < out.length; i++) {
        let byte = bytes[at++];
        const tag = byte & 3;
        if (tag === 2) {
            out[i] = doubles.getFloat64(at, true);
            at += 8;
            continue;
        }
        let value = (byte & 0x7f) >> 2;
        for (let scale = 32; byte & 0x80; scale *= 128) {
            byte = bytes[at++];
            value += (byte & 0x7f) * scale;
        }
        out[i] = tag ? -value : value;
    }
}

export class Columns {
    /** @param {Uint8Array} bytes */
    constructor(bytes) {
        /** @type {Map<string, {count: number, bytes: Uint8Array}>} */
        this.columns = new Map();
        for (let at = 0; at < bytes.length; ) {
            const start = bytes.indexOf(10, at) + 1;
            const [name, count, size] = new TextDecoder().decode(bytes.subarray(at, start)).split(' ');
            at = start + Number(size);
            this.columns.set(name, { count: Number(count), bytes: bytes.subarray(start, at) });
        }
    }

    /** @param {string} name */
    find(name) {
        const column = this.columns.get(name);
        if (!column) throw new Error(`the page's data has no column ${name}`);
        return column;
    }

    /** Entry 0 is '', which stands for none. @param {string} name */
    texts(name) {
        return ['', ...new TextDecoder().decode(this.find(name).bytes).split('\n').slice(0, -1)];
    }

    /** @param {string} name @param {number} [skip] zeros to put first */
    integers(name, skip = 0) {
        const { count, bytes } = this.find(name);
        const out = new Int32Array(skip + count);
        decodeNumbers(bytes, out.subarray(skip));
        return out;
    }

    /** @param {string} name @param {number} [skip] */
    steps(name, skip = 0) {
        const out = this.integers(name, skip);
        for (let i = 1; i < out.length; i++) out[i] += out[i - 1];
        return out;
    }

    /** @param {string} name */
    numbers(name) {
        const { count, bytes } = this.find(name);
        const out = new Float64Array(count);
        decodeNumbers(bytes, out);
        return out;
    }

    /** @param {string} group @returns {AmountColumns} */
    amounts(group) {
        const bytes = this.numbers(`${group}.bytes`),
            blocks = this.numbers(`${group}.blocks`);
        if (!this.columns.has(`${group}.seen`))
            return { bytes, blocks, seen: bytes, variance: new Float64Array(bytes.length), samples: blocks };
        const [seen, variance, samples] = ['seen', 'variance', 'samples'].map((field) =>
            this.numbers(`${group}.${field}`),
        );
        return { bytes, blocks, seen, variance, samples };
    }
}
