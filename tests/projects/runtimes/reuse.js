// Each function keeps a Buffer of a size of its own, and is then collected, so that later ones get its address.
import vm from "vm";

globalThis.kept = [];

for (let n = 0; n < 300; n++) {
  vm.compileFunction(`(function keep_${n}() { kept.push(Buffer.alloc(${100000 + n})); })()`)();
  if (n % 50 === 49) gc();
}
process.exit(0);
