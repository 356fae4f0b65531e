import { type ComponentChildren, Fragment } from "preact";
import { useRecalled } from "../lib/recall";
import { count } from "../lib/words";
import { Button } from "./controls";

const ROWS_AT_FIRST = 8;

interface Props<Row> {
  class: string;
  /** The style is that of the heading and of each cell. */
  columns: [heading: string, style: string, cell: (row: Row) => ComponentChildren][];
  rows: Row[];
  keyOf: (row: Row) => string | number | undefined;
  /** What a row is. Given that, a long table shows only its first rows until the rest are asked for. */
  noun?: string;
  /** A line across the table, below a row. */
  under?: ((row: Row) => ComponentChildren) | undefined;
}

export function Table<Row>({ class: look, columns, rows, keyOf, noun, under }: Props<Row>) {
  const [showsAll, setShowsAll] = useRecalled(`all of ${look} ${noun}`, false);
  const isLong = noun !== undefined && rows.length > ROWS_AT_FIRST;
  return (
    <>
      <table class={`table ${look}`}>
        <thead>
          <tr>
            {columns.map(([heading, style]) => (
              <th key={heading} class={style}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {(isLong && !showsAll ? rows.slice(0, ROWS_AT_FIRST) : rows).map((row) => (
            <Fragment key={keyOf(row)}>
              <tr>
                {columns.map(([heading, style, cell]) => (
                  <td key={heading} class={style}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
              {under && (
                <tr class="under">
                  <td colSpan={columns.length}>{under(row)}</td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
      {isLong && (
        <footer>
          <Button
            tone="quiet"
            label={showsAll ? "Show fewer" : `Show all ${count(rows.length, noun)}`}
            onPress={() => setShowsAll(!showsAll)}
          />
        </footer>
      )}
    </>
  );
}
