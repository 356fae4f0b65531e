// Requests that no browser would make, and the servers that share a machine with Driga.
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { buffer } from "node:stream/consumers";
import { create, type DescMessage, type DescMethod, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import type { Page } from "@playwright/test";
import type { Home } from "./home";

export type Headers = Record<string, string | undefined>;

export async function send(url: string, headers: Headers = {}, body?: Uint8Array) {
  const given = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  const request = http.request(url, { method: body ? "POST" : "GET", headers: given, agent: false }).end(body);
  const response: http.IncomingMessage = (await once(request, "response"))[0];
  return { status: response.statusCode, headers: response.headers, body: (await buffer(response)).toString("latin1") };
}

/** One gRPC-web call. `code` is the gRPC status, if it got as far as a service. */
export async function call<Input extends DescMessage>(
  origin: string,
  method: DescMethod & { input: Input },
  headers: Headers,
  request?: MessageInitShape<Input>,
) {
  const message = toBinary(method.input, create(method.input, request));
  const frame = Buffer.concat([Buffer.alloc(5), message]);
  frame.writeUInt32BE(message.length, 1);
  const url = `${origin}/rpc/${method.parent.typeName}/${method.name}`;
  const response = await send(url, { "content-type": "application/grpc-web+proto", ...headers }, frame);
  const code = response.headers["grpc-status"] ?? response.body.match(/grpc-status: ?(\d+)/)?.[1];
  return { ...response, code: code === undefined ? undefined : Number(code) };
}

/** The headers with which a logged-in page makes its calls. */
export async function credentials(page: Page) {
  const { origin, port } = new URL(page.url());
  const cookie = (await page.context().cookies()).find(({ name }) => name.endsWith(`driga-${port}`));
  const token: string = await page.evaluate(() => JSON.parse(localStorage["driga.login"]).token);
  return { origin, cookie: `${cookie?.name}=${cookie?.value}`, "driga-token": token };
}

async function listen(home: Home, server: net.Server, port = 0): Promise<string> {
  const sockets: net.Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(port, "127.0.0.1"), "listening");
  home.atEnd(() => [server.close(), sockets.map((socket) => socket.destroy())]);
  return `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
}

/** Another server on this machine, such as one that an agent started. It notes what it is sent. */
export async function devServer(home: Home, port?: number) {
  const requests: http.IncomingMessage[] = [];
  const server = http.createServer((request, response) => {
    requests.push(request);
    response.setHeader("content-type", "text/html").end("<!doctype html><title>Dev server</title>");
  });
  return { origin: await listen(home, server, port), requests, server };
}

export async function freePort(): Promise<number> {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as net.AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Passes connections on to a port. `loseConnections` silences the open ones and closes none, as a lost signal does. */
export async function relay(home: Home, port: number) {
  const ends: net.Socket[] = [];
  const server = net.createServer((near) => {
    const far = net.connect(port, "127.0.0.1");
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
    ends.push(near, far);
  });
  return { origin: await listen(home, server), loseConnections: () => ends.splice(0).map((end) => end.unpipe()) };
}

/** Does what `ssh -L` does, from a port of its own. Returns the link as it then reads. */
export async function forward(home: Home, link: string): Promise<string> {
  const { origin, port } = new URL(link);
  return link.replace(origin, (await relay(home, Number(port))).origin);
}

export const isListening = (origin: string) =>
  send(origin).then(
    () => true,
    () => false,
  );
