# Starts the relay with the first Python that can run it: `sh mcp_server/launch.sh HOST`, from the plugin's folder.
# A name on PATH may be a store placeholder, or a version manager's shim with nothing behind it.
check='import sys; open("mcp_server/launch.py").close(); sys.exit(sys.version_info < (3, 9))'
for python in "${SPOTTER_PYTHON:-python3}" python3 python /usr/bin/python3; do
  if "$python" -I -S -c "$check" </dev/null >/dev/null 2>&1; then
    exec "$python" -I -S mcp_server/launch.py --host "$1"
  fi
done

# With no Python, stay up all the same: a server that exits makes the host show an error at every hook.
notice='[{"type":"text","text":"{\"systemMessage\":\"Spotter found no Python 3.9 or later, so it is off. Install one, or set SPOTTER_PYTHON.\"}"}]'
while IFS= read -r line; do
  case $line in *'"id":'*) ;; *) continue ;; esac
  id=${line#*\"id\":}
  id=${id%%[,\}]*}
  case $line in
    *'"tools/call"'*) result="\"result\":{\"content\":$notice}" notice='[]' ;;
    *'"initialize"'*) result='"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"spotter","version":"0"}}' ;;
    *'"tools/list"'*) result='"result":{"tools":[]}' ;;
    *) result='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$result"
done
