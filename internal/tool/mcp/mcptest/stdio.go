package mcptest

// StdioScript is a stdio server for sh -c, whose only tool is run{script}. It evaluates the script in its own shell, and returns
// the value of $reply. Neither may contain a double quote or a backslash.
const StdioScript = `
echo "a banner that is not JSON"
while IFS= read -r line; do
	case $line in *'"id":'*) id=${line#*'"id":'}; id=${id%%[,\}]*} ;; *) continue ;; esac
	case $line in
	*'"method":"initialize"'*)
		result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
	*'"method":"tools/list"'*)
		result='{"tools":[{"name":"run","description":"Uses '$TOKEN'","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
	*'"method":"tools/call"'*)
		script=${line#*'"script":"'}
		eval "${script%%\"*}"
		result='{"content":[{"type":"text","text":"'$reply'"}]}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
`
