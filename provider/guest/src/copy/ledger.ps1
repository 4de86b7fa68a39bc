# Reads and settles the records that ledger.rs describes.
# An entry is an array of kind, stamp and path.
$recordName, $id, $inherited, $destination = $_values
$ledger = [IO.Path]::Combine($HOME, '.pulumi-copies')
$record = [IO.Path]::Combine($ledger, $recordName)
$notes = [Collections.Generic.List[string]]::new()
$folderKinds = 'folder', 'parent', 'used'

function New-PathTable { [Collections.Hashtable]::new([StringComparer]::OrdinalIgnoreCase) }

function Read-Lines([string]$file) {
    if ([IO.File]::Exists($file)) { try { [IO.File]::ReadAllLines($file) } catch {} }
}

# Each path's entries.
function Read-Entries([string[]]$files) {
    $table = New-PathTable
    foreach ($file in $files) {
        foreach ($line in Read-Lines $file) {
            $entry = $line.Split([char[]]' ', 3)
            if ($entry.Count -eq 3) { $table[$entry[2]] += , $entry }
        }
    }
    $table
}

function Get-OtherRecords {
    foreach ($file in $(try { [IO.Directory]::GetFiles($ledger) } catch {})) {
        if ([IO.Path]::GetFileName($file) -notmatch "^(\.|$recordName$)") { $file }
    }
}

# The entry, if any, whose content and time of writing the file still has.
function Find-Unchanged($entries) {
    foreach ($entry in $entries) {
        if ($entry[0].Length -ne 64) { continue }
        $file = [IO.FileInfo]::new($entry[2])
        if (!$file.Exists -or ($file.Attributes -band [IO.FileAttributes]::ReparsePoint)) { return }
        if ($entry[1] -notin '-', "$($file.LastWriteTimeUtc.Ticks)") { continue }
        try { $stream = $file.Open('Open', 'Read', 'ReadWrite, Delete') } catch { return }
        try {
            $hash = [Security.Cryptography.SHA256CryptoServiceProvider]::new().ComputeHash($stream)
        } finally { $stream.Dispose() }
        if ([BitConverter]::ToString($hash).Replace('-', '') -eq $entry[0]) { return $entry -join ' ' }
    }
}

# Says whether that was possible. The last copy to leave removes the folder, so it is made here.
function Add-ToRecord([string[]]$lines) {
    foreach ($attempt in 1, 2) {
        try {
            [void][IO.Directory]::CreateDirectory($ledger)
            [IO.File]::AppendAllLines($record, $lines)
            return $true
        } catch {}
    }
    $false
}

function Use-Inherited {
    if ($inherited -and ![IO.File]::Exists($record)) { [void](Add-ToRecord "id $id`n$inherited".Split("`n")) }
}

# Gives up some paths of our record, and notes the files that stay although no copy has them.
function Remove-Copied($entries, [string[]]$paths) {
    if (!$paths) { return }
    $others = @{}
    foreach ($other in Get-OtherRecords) { $others[$other] = Read-Entries $other }
    # What is inside a folder goes before it.
    [Array]::Sort($paths, [StringComparer]::OrdinalIgnoreCase)
    [Array]::Reverse($paths)
    foreach ($path in $paths) {
        $holders = @(foreach ($other in $others.Keys) {
            foreach ($entry in $others[$other][$path]) { if ($entry[0] -ne 'parent') { $other; break } }
        })
        $kind = $entries[$path][-1][0]
        $unchanged = Find-Unchanged $entries[$path]
        if ($holders) {
            # The other copy removes such a file in its turn, and must be able to recognize it.
            if ($unchanged) { foreach ($other in $holders) { [IO.File]::AppendAllLines($other, [string[]]$unchanged) } }
        } elseif ($unchanged) {
            [IO.File]::Delete($path)
        } elseif ($kind -notin $folderKinds) {
            if ([IO.File]::Exists($path)) { $notes.Add($path) }
        } elseif ($kind -ne 'used') {
            try { [IO.Directory]::Delete($path) } catch {}
        }
    }
}

function Write-Report([string]$place) {
    $report = [Text.Encoding]::UTF8.GetBytes((@('report', $place) + $notes + @('end', '')) -join "`0")
    $stdout = [Console]::OpenStandardOutput()
    $stdout.Write($report, 0, $report.Length)
    $stdout.Flush()
}
