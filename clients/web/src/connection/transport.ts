import type { Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";

/** The cookie goes by itself. The token proves that the call comes from this origin. */
export function transport(token: () => Promise<string | undefined>) {
  const sign: Interceptor = (next) => async (request) => {
    request.header.set("driga-token", (await token()) ?? "");
    return next(request);
  };
  return createGrpcWebTransport({ baseUrl: "/rpc", interceptors: [sign] });
}
