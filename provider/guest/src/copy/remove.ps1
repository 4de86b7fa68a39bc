# Gives up all that our record lists.
Use-Inherited
if (![IO.File]::Exists($record)) {
    if ([IO.File]::Exists($destination) -or [IO.Directory]::Exists($destination)) { $notes.Add('unrecorded') }
} elseif (@(Read-Lines $record) -contains "id $id") {
    # Two copies that leave at once would each leave a shared file to the other.
    $lock = $null
    for ($tries = 0; !$lock -and $tries -lt 100; $tries++) {
        try {
            $lock = [IO.File]::Create([IO.Path]::Combine($ledger, '.lock'), 1, 'DeleteOnClose')
        } catch { [Threading.Thread]::Sleep(100) }
    }
    try {
        $entries = Read-Entries $record
        Remove-Copied $entries @($entries.Keys)
        [IO.File]::Delete($record)
    } finally { if ($lock) { $lock.Dispose() } }
    try { [IO.Directory]::Delete($ledger) } catch {}
}
Write-Report $destination
