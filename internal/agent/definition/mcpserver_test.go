package definition_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/agent/definition"
)

func parseServer(entry string) (definition.MCPServer, error) {
	config, err := definition.ParseConfig([]byte(`{"mcpServers":{"s":` + entry + `}}`))
	return config.MCPServers["s"], err
}

func TestMCPServerValidation(t *testing.T) {
	for entry, expected := range map[string]string{
		`{"url":"https://a.test","headers":{"Authorization":"Bearer ${secrets.A_1}"}}`:    "<nil>",
		`{"command":"npx","args":["-y","s"],"env":{"T":"${secrets.T}"},"hosts":["a.io"]}`: "<nil>",
		`{"command":"./my server"}`:                              "<nil>",
		`{"url":"https://a.test","headers":{"A B":"x"}}`:         "not a valid HTTP header name",
		`{"url":"https://a.test","headers":{"HOST":"x"}}`:        "Roost sets itself",
		`{"url":"https://a.test","headers":{"A":"x","a":"y"}}`:   "duplicate",
		`{"url":"https://a.test","headers":{"A":"x\r\nB: y"}}`:   "one line",
		`{"url":"https://a.test","headers":{"A":"${secrets.}"}}`: "${secrets.NAME}",
		`{"url":"https://a.test/?k=${secrets.A}"}`:               `use "headers"`,
		`{"url":"https://a.test","hosts":["a.test"]}`:            `without "command"`,
		`{"url":"https://a.test","command":"npx"}`:               `together with "command"`,
		`{"command":"npx -y s"}`:                                 `in "args"`,
		`{"command":"npx","args":["--key=${secrets.A}"]}`:        `"mcpServers.s.args.0" must not reference a secret`,
		`{"command":"npx","env":{"A=B":"x"}}`:                    "variable name",
		`{"command":"npx","env":{"A":"\u0000"}}`:                 "NUL",
		`{"command":"npx","hosts":["https://a.test"]}`:           "must be a host",
	} {
		if _, err := parseServer(entry); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", entry, err, expected)
		}
	}
}

func TestSecretDestinationCoversWhatReceivesIt(t *testing.T) {
	entriesByDestination := map[string]string{}
	for _, entry := range []string{
		`{"url":"https://a.test","headers":{"A":"${secrets.T}"}}`,
		`{"url":"http://a.test","headers":{"A":"${secrets.T}"}}`,
		`{"command":"npx","args":["a","b"],"env":{"T":"${secrets.T}"}}`,
		`{"command":"uvx","args":["a","b"],"env":{"T":"${secrets.T}"}}`,
		`{"command":"npx","args":["a b"],"env":{"T":"${secrets.T}"}}`,
		`{"command":"npx","args":["a","b"],"env":{"U":"${secrets.T}"}}`,
		`{"command":"npx","args":["a","b"],"env":{"T":"${secrets.T}","NODE_OPTIONS":"x"}}`,
		`{"command":"npx","args":["a","b"],"env":{"T":"${secrets.T}"},"hosts":["a.test"]}`,
	} {
		server, err := parseServer(entry)
		if err != nil {
			t.Fatal(err)
		}
		destination := server.ListSecretUses()[0].Destination
		if other, found := entriesByDestination[destination]; found {
			t.Errorf("%s has the destination of %s", entry, other)
		}
		entriesByDestination[destination] = entry
	}
}

func TestUsesAgentDirectory(t *testing.T) {
	for entry, expected := range map[string]bool{
		`{"url":"https://a.test"}`: false, `{"command":"npx","args":["-y","@a/b"]}`: false, `{"command":"/usr/bin/uvx"}`: false,
		`{"command":"node"}`: true, `{"command":"./npx"}`: true, `{"command":"npx","args":["tsx","./a.ts"]}`: true,
		`{"command":"uvx","args":["--from=."]}`: true, `{"command":"uvx","env":{"DB":"/agent/a.db"}}`: true,
	} {
		if server, err := parseServer(entry); err != nil || server.UsesAgentDirectory() != expected {
			t.Errorf("%s: expected %t; error %v", entry, expected, err)
		}
	}
}

func TestExpandSecretsMakesOnePass(t *testing.T) {
	actual := definition.ExpandSecrets("${secrets.A}:${secrets.B} ${HOME}", map[string]string{"A": "${secrets.B}", "B": "$1"})
	if expected := "${secrets.B}:$1 ${HOME}"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
