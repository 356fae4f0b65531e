import { render } from "preact";
import { useConnection } from "./connection";

function App() {
  return <main>Driga: {useConnection().state}</main>;
}

render(<App />, document.getElementById("app") ?? document.body);
