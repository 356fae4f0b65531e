// The page's only way to the collector.
export { client } from "./calls";
export { shownGaps } from "./gaps";
export { link, logIn } from "./login";
export { type Connection, useConnection } from "./status";
export { follow, useWatch, type Watched } from "./watches";

import { reportAttention } from "./attention";

reportAttention();
