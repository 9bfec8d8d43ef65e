// The image has no curl. The port is the worker's --listen.
const reply = await fetch(`http://127.0.0.1:${process.argv[2] ?? 9464}/health`);
console.log(await reply.text());
process.exit(reply.ok ? 0 : 1);
