// Package selfexec starts the current executable as a child process, which isolates work on untrusted input.
package selfexec
