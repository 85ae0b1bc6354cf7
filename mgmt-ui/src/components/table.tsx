/** Tables and their pagination. */
import { Fragment, type ComponentChildren } from "preact";
import { linkHere, useRoute } from "../state/route";
import { GONE, useStableRows } from "./stable-rows";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  /** `number` aligns right, `fit` never wraps, and `extra` is left out on a narrow screen. */
  kind?: string;
}

interface TableProps<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  /** With it, rows keep their places under the pointer. */
  keyOf?: (row: T) => string | number | undefined;
  /** What is shown below a row that is expanded. */
  detail?: (row: T) => ComponentChildren;
  empty?: ComponentChildren;
}

function DetailRow({ columns, children }: { columns: number; children: ComponentChildren }) {
  if (!children) return null;
  return (
    <tr>
      <td class="detail" colSpan={columns}>
        {children}
      </td>
    </tr>
  );
}

export function Table<T>({ label, columns, rows, keyOf, detail, empty }: TableProps<T>) {
  const { stableRows, pointer } = useStableRows(rows, (row, index) => keyOf?.(row) ?? index);
  if (stableRows.length === 0) return <>{empty}</>;
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" class={kind}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody {...(keyOf && pointer)}>
        {stableRows.map(({ key, row, isGone }) => (
          <Fragment key={key}>
            <tr {...(isGone && GONE)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
            <DetailRow columns={columns.length}>{detail?.(row)}</DetailRow>
          </Fragment>
        ))}
      </tbody>
    </table>
  );
}

/** Each page has its own URL, so the browser's Back leads to the one before. */
export function Pager({ next, children }: { next: string | null; children?: ComponentChildren }) {
  const { cursor } = useRoute().query;
  if (!next && !cursor && !children) return null;
  const pageLink = (to: string, text: string) => (
    <a class="button" href={linkHere({ cursor: to })} onClick={() => scrollTo(0, 0)}>
      {text}
    </a>
  );
  return (
    <div class="panel-foot">
      {children}
      <div class="row end">
        {cursor && pageLink("", "First page")}
        {next && pageLink(next, "Next page")}
      </div>
    </div>
  );
}
