// Package agents embeds the official agents, which are ordinary agent directories. A JSON file next to each directory
// declares its registration, since a directory never contains an identity or a command.
package agents

import (
	"embed"
	"encoding/json/v2"
	"fmt"
	"io/fs"

	"roost/internal/agent"
)

//go:embed *.json all:*/*
var files embed.FS

// Official is an agent that comes with Roost.
type Official struct {
	Name    string          `json:"-"` // the directory name, and a valid slug
	Title   string          `json:"title"`
	Summary string          `json:"summary"`
	Icon    string          `json:"icon"` // a path in FS
	Apps    []agent.AppSpec `json:"apps"` // with paths in FS, not from a drive's root
	FS      fs.FS           `json:"-"`    // the agent's directory
}

// All returns the official agents in the order of their names. Each call reads the declarations and nothing else,
// and the caller owns the result. It panics only if the binary was built with a malformed declaration.
func All() []Official {
	all, err := loadAgents(files)
	if err != nil {
		panic(err)
	}
	return all
}

func loadAgents(root fs.FS) ([]Official, error) {
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		return nil, err
	}
	var all []Official
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		official, err := loadDeclaration(root, entry.Name())
		if err != nil {
			return nil, fmt.Errorf("agents/%s.json: %w", entry.Name(), err)
		}
		all = append(all, official)
	}
	return all, nil
}

func loadDeclaration(root fs.FS, name string) (Official, error) {
	data, err := fs.ReadFile(root, name+".json")
	if err != nil {
		return Official{}, err
	}
	official := Official{Name: name}
	if err := json.Unmarshal(data, &official, json.RejectUnknownMembers(true)); err != nil {
		return Official{}, err
	}
	official.FS, err = fs.Sub(root, name)
	return official, err
}
