// Package engine evaluates PromQL on a table.
//
// Prometheus' engine parses each query. The planner then walks the tree from the
// leaves up and evaluates as much of it as it can: selectors and what applies to
// them as a [fragment.Fragment] inside the regions, the operators above those on
// a [frame.Frame]. If that reaches the root, it is the answer. Otherwise the
// results so far take the place of their subtrees, and Prometheus' engine
// evaluates the rest, reading through a [Queryable] what the planner left alone.
//
// So the planner never has to word an error or a rare warning. It declines, and
// the reference implementation does. docs/promql.md lists what goes where.
package engine
