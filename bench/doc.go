// Package bench measures the real program from outside, through HTTP. docs/internals/benchmarks.md has the commands and figures.
package bench
