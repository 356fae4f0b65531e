import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/input.css";
import "./styles/chart.css";
import "./styles/frame.css";
import "./styles/shelf.css";
import "./styles/map.css";
import "./styles/timeline.css";
import "./styles/flow.css";
import "./styles/pages.css";
import "./styles/chat.css";
import { render } from "preact";
import { App } from "./app/App";
import { onKey } from "./lib/keys";

document.addEventListener("keydown", onKey);
render(<App />, document.getElementById("app") ?? document.body);
