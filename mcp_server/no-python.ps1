# Stays up on a Windows with no Python: a server that exits makes the host show an error at every hook.
$problem = 'Spotter found no Python 3.9 or later, so it is off. Install one, or set SPOTTER_PYTHON.'
$content = @(@{ type = 'text'; text = (@{ systemMessage = $problem } | ConvertTo-Json -Compress) })

while ($null -ne ($line = [Console]::In.ReadLine())) {
    if ($line -notmatch '"id":\s*([^,}]+)') { continue }
    $answer = @{ jsonrpc = '2.0'; id = ($Matches[1] | ConvertFrom-Json) }
    if ($line.Contains('"tools/call"')) {
        $answer.result = @{ content = $content }
        $content = @()
    } elseif ($line.Contains('"initialize"')) {
        $server = @{ name = 'spotter'; version = '0' }
        $answer.result = @{ protocolVersion = '2025-06-18'; capabilities = @{}; serverInfo = $server }
    } elseif ($line.Contains('"tools/list"')) {
        $answer.result = @{ tools = @() }
    } else {
        $answer.error = @{ code = -32601; message = 'Method not found' }
    }
    [Console]::Out.WriteLine(($answer | ConvertTo-Json -Compress -Depth 5))
}
