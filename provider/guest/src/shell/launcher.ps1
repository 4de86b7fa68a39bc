# Reads base64 lines: a script with its values, its data, and after a dot the SHA-256 of all that. Only when
# the hash matches does the script run, with the data as a stream in $args[0] and the values in $_values. Until
# then nothing is written, so a sender need not read. This goes on a command line, without its comments, and must
# stay short.
begin {
    $ErrorActionPreference = 'Stop'
    $global:ProgressPreference = 'SilentlyContinue'
    $global:OutputEncoding = [Text.UTF8Encoding]::new($false)
    try { [Console]::OutputEncoding = $OutputEncoding } catch {}
    $_sha = [Security.Cryptography.SHA256CryptoServiceProvider]::new()
    $_data = [IO.MemoryStream]::new()
    $_script = $_sum = ''
}
process {
    foreach ($_line in $input) {
        if ($_line.StartsWith('.', 'Ordinal')) { $_sum = $_line.Substring(1); continue }
        try { $_bytes = [Convert]::FromBase64String($_line) } catch { continue }
        [void]$_sha.TransformBlock($_bytes, 0, $_bytes.Length, $null, 0)
        if (!$_script) { $_script = [Text.Encoding]::UTF8.GetString($_bytes); continue }
        $_data.Write($_bytes, 0, $_bytes.Length)
        if ($_data.Length -gt 8MB -and $_data -is [IO.MemoryStream]) {
            $_file = [IO.File]::Create([IO.Path]::GetTempFileName(), 65536, 'DeleteOnClose')
            $_data.WriteTo($_file)
            $_data = $_file
        }
    }
}
end {
    try {
        [void]$_sha.TransformFinalBlock([byte[]]@(), 0, 0)
        if ([BitConverter]::ToString($_sha.Hash).Replace('-', '') -ne $_sum) {
            [Console]::Error.WriteLine('The data arrived incomplete or damaged: its SHA-256 does not match.')
            exit 13
        }
        $_data.Position = 0
        $_script, $_values = $_script.Split([char]0)
        . ([ScriptBlock]::Create($_script)) $_data
    } catch {
        [Console]::Error.WriteLine($_.Exception.Message)
        exit 1
    } finally {
        $_data.Dispose()
    }
    exit 0
}
