// Keeps Buffers from a function that is small and hot enough to be inlined.
const kept = [];

function keepBuffers() {
  kept.push(Buffer.alloc(4099));
}

function handle() {
  keepBuffers();
}

for (let i = 0; i < 10000; i++) handle();
console.log(process.pid, process.title);
if (process.argv[2] === "wait") setInterval(() => {}, 1000);
else process.exit(0); // or node would free them
