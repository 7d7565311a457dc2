// Package agents serves the /v1 routes of an agent: registration, resolved definition, onboarding, connections,
// memory and training.
package agents
