import { ArrowDown, ArrowUp } from "lucide-preact";
import { Fragment, type ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../lib/format";
import "./DataTable.css";

export interface Column<T> {
  name: string;
  cell: (row: T) => ComponentChildren;
  /** A wide column takes the room that the others leave, and a number is set to the right. */
  kind?: "wide" | "number";
  /** Left out in a narrow window. */
  isMinor?: boolean;
  /** Lets the user sort by the column. */
  order?: (row: T) => number;
}

/** A sortable column of numbers, in which NaN stands for one that is not known. */
export function numbers<T>(name: string, value: (row: T) => number, format = formatCount): Column<T> {
  return { name, kind: "number", cell: (row) => (Number.isNaN(value(row)) ? "–" : format(value(row))), order: value };
}

interface Props<T> {
  columns: Column<T>[];
  rows: T[];
  rowKey: (row: T) => string | number;
  rowClass?: (row: T) => string | undefined;
  /** Shown across all columns, under the row. */
  detail?: (row: T) => ComponentChildren;
  pageSize?: number;
}

interface Sort {
  name: string;
  sign: 1 | -1;
}

export function DataTable<T>({ columns, rows, rowKey, rowClass, detail, pageSize = 100 }: Props<T>) {
  const [shown, setShown] = useState(pageSize);
  const [sort, setSort] = useState<Sort>();
  const sorted = sortRows(rows, columns.find(({ name }) => name === sort?.name)?.order, sort?.sign);

  return (
    <div class="data-table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.name} column={column} sort={sort} onSort={setSort} />
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, shown).map((row) => (
            <Fragment key={rowKey(row)}>
              <tr class={rowClass?.(row)}>
                {columns.map(({ name, kind, isMinor, cell }) => (
                  <td key={name} class={kind} data-minor={isMinor}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
              <Detail span={columns.length}>{detail?.(row)}</Detail>
            </Fragment>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <MoreButton onClick={() => setShown(shown * 4)}>
          Show more ({formatCount(shown)} of {formatCount(rows.length)})
        </MoreButton>
      )}
    </div>
  );
}

export function MoreButton({ onClick, children }: { onClick: () => void; children: ComponentChildren }) {
  return (
    <button type="button" class="more" onClick={onClick}>
      {children}
    </button>
  );
}

/** Rows without a number go last. */
function sortRows<T>(rows: T[], order?: (row: T) => number, sign = 1): T[] {
  if (!order) return rows;
  const rank = (row: T) => (Number.isNaN(order(row)) ? Infinity : sign * order(row));
  return rows.toSorted((a, b) => rank(a) - rank(b));
}

function Heading<T>({ column, sort, onSort }: { column: Column<T>; sort?: Sort; onSort: (sort: Sort) => void }) {
  const { name, kind, isMinor, order } = column;
  const sign = sort?.name === name ? sort.sign : undefined;
  const Arrow = sign === 1 ? ArrowUp : ArrowDown;
  return (
    <th class={kind} data-minor={isMinor} aria-sort={sign && (sign === 1 ? "ascending" : "descending")}>
      {order ? (
        <button type="button" onClick={() => onSort({ name, sign: sign === -1 ? 1 : -1 })}>
          {sign && <Arrow size={12} />}
          {name}
        </button>
      ) : (
        name
      )}
    </th>
  );
}

function Detail({ span, children }: { span: number; children: ComponentChildren }) {
  if (!children) return null;
  return (
    <tr class="detail">
      <td colSpan={span}>{children}</td>
    </tr>
  );
}
