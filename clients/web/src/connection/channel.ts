// One stream to the collector, and the watches that it carries.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";
import { BrowserService, type ChannelWatchSchema, type OpenChannelResponse } from "../gen/driga/v1/browser_service_pb";
import { transport } from "./transport";

/** Over two missed heartbeats. A hung collector or a dead SSH forward closes nothing. */
const PATIENCE_MS = 12_000;
/** One missed heartbeat. */
const PATIENCE_ON_WAKING_MS = 6000;

export class Channel {
  readonly #client;
  readonly #abort = new AbortController();
  #id = "";
  #heardAt = Date.now();
  #start: MessageInitShape<typeof ChannelWatchSchema>[] = [];
  #stop: number[] = [];
  #changes: Promise<unknown> = Promise.resolve();

  constructor(token: string) {
    this.#client = createClient(
      BrowserService,
      transport(async () => token),
    );
  }

  /** Returns or throws when the stream is lost. */
  async run(onEvent: (event: OpenChannelResponse) => void) {
    const giveUpLater = () => setTimeout(() => this.close(), PATIENCE_MS);
    let watchdog = giveUpLater();
    try {
      for await (const response of this.#client.openChannel({}, { signal: this.#abort.signal })) {
        clearTimeout(watchdog);
        watchdog = giveUpLater();
        this.#heardAt = Date.now();
        if (response.event.case === "opened") this.#id = response.event.value.channelId;
        if (!this.#abort.signal.aborted) onEvent(response);
      }
    } finally {
      clearTimeout(watchdog);
      this.close();
    }
  }

  close() {
    this.#abort.abort();
  }

  /** A sleeping phone stops the watchdog's timer, and can lose the stream with no error. The wall clock runs on. */
  closeIfSilent() {
    if (Date.now() - this.#heardAt > PATIENCE_ON_WAKING_MS) this.close();
  }

  start(watch: MessageInitShape<typeof ChannelWatchSchema>) {
    this.#start.push(watch);
    this.#flush();
  }

  stop(id: number) {
    this.#start = this.#start.filter((watch) => watch.id !== id);
    this.#stop.push(id);
    this.#flush();
  }

  /** One call at a time keeps the changes in order, and batches those that wait. */
  #flush() {
    const change = async () => {
      const [start, stop] = [this.#start.splice(0), this.#stop.splice(0)];
      if (start.length + stop.length === 0) return;
      await this.#client.changeChannel({ channelId: this.#id, start, stop }, { signal: this.#abort.signal });
    };
    this.#changes = this.#changes.then(change).catch(() => this.close());
  }
}
