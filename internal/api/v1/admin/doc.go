// Package admin serves the administration routes: model providers, usage and budgets, the audit log and metrics.
package admin
