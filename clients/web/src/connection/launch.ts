// Also a script of its own, so that the worker starts while the page's main script is still being compiled.
const address = document.querySelector("meta[name=worker]")?.getAttribute("content") ?? "";

export const { port } = new SharedWorker(address, { type: "module" });
