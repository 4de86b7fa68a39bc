# Unpacks records, whose hash the launcher has checked, beside $folder and then moves them into place.
param([IO.Stream]$data, [string]$folder, [string]$stageName, [scriptblock]$makeWay, [scriptblock]$tidyUp)

$newFolders = [Collections.Generic.List[string]]::new()
# For each move: where the thing now is, and where the file that it replaced was put.
$moves = [Collections.Generic.Stack[object]]::new()

function Expand-Records([string]$into) {
    $reader = [IO.BinaryReader]::new([IO.Compression.DeflateStream]::new($data, [IO.Compression.CompressionMode]::Decompress))
    $buffer = [byte[]]::new(65536)
    while (($nameLength = $reader.ReadInt32()) -gt 0) {
        $path = [IO.Path]::Combine($into, [Text.Encoding]::UTF8.GetString($reader.ReadBytes($nameLength)))
        $left = $reader.ReadInt64()
        if ($left -lt 0) { [void][IO.Directory]::CreateDirectory($path); continue }
        $file = [IO.File]::Create($path)
        try {
            while ($left -gt 0) {
                $count = $reader.BaseStream.Read($buffer, 0, [Math]::Min([long]$buffer.Length, $left))
                if (!$count) { throw 'The archive ends too early.' }
                $file.Write($buffer, 0, $count)
                $left -= $count
            }
        } finally { $file.Dispose() }
    }
}

# Virus scanners hold new files open for a moment.
function Invoke-Patiently([scriptblock]$action) {
    foreach ($pause in 100, 400, 1500) {
        try { & $action; return } catch { [Threading.Thread]::Sleep($pause) }
    }
    & $action
}

function Merge-Folder([string]$from, [string]$into) {
    foreach ($new in [IO.Directory]::GetDirectories($from)) {
        $old = [IO.Path]::Combine($into, [IO.Path]::GetFileName($new))
        if ([IO.File]::Exists($old)) { throw "$old is not a folder, so a folder cannot take its place." }
        Invoke-Patiently {
            if (![IO.Directory]::Exists($old)) {
                [IO.Directory]::Move($new, $old)
                $moves.Push(@($old, $new))
                $newFolders.Add($old)
            }
        }
        if ([IO.Directory]::Exists($new)) { Merge-Folder $new $old }
    }
    foreach ($new in [IO.Directory]::GetFiles($from)) {
        $old = [IO.Path]::Combine($into, [IO.Path]::GetFileName($new))
        if ([IO.Directory]::Exists($old)) {
            throw "$old is a folder, so a file cannot take its place. remotePath names the result itself."
        }
        $backup = ''
        if ([IO.File]::Exists($old)) { $backup = [IO.Path]::Combine($stage, "$($moves.Count)") }
        try {
            Invoke-Patiently { if ($backup) { [IO.File]::Replace($new, $old, $backup) } else { [IO.File]::Move($new, $old) } }
        } catch {
            # Replace can fail after it has moved the old file away.
            if ([IO.File]::Exists($backup) -and ![IO.File]::Exists($old)) { $moves.Push(@($old, $backup)) }
            throw "Cannot write ${old}: $($_.Exception.GetBaseException().Message)"
        }
        $moves.Push(@($old, $backup))
    }
}

function Undo-Moves {
    while ($moves.Count) {
        $placed, $backup = $moves.Peek()
        if ([IO.Directory]::Exists($placed)) {
            [IO.Directory]::Move($placed, $backup)
        } else {
            [IO.File]::Delete($placed)
            if ($backup) { [IO.File]::Move($backup, $placed) }
        }
        [void]$moves.Pop()
    }
}

# Renames stay within a volume, so the stage is in the nearest folder that exists.
$folder = [IO.Path]::GetFullPath([IO.Path]::Combine($HOME, $folder))
if ($folder -ne [IO.Path]::GetPathRoot($folder)) { $folder = $folder.TrimEnd('\', '/') }
$base = $folder
while (![IO.Directory]::Exists($base)) {
    $base = [IO.Path]::GetDirectoryName($base)
    if (!$base) { throw "The drive of $folder does not exist." }
}
$stage = [IO.Path]::Combine($base, $stageName)
$staged = [IO.Path]::Combine($stage, 'n')

# A copy that was killed had no chance to remove its stage.
foreach ($stale in [IO.Directory]::GetDirectories($base, '.pulumi-copy-????????')) {
    if ([IO.Directory]::GetLastWriteTimeUtc($stale) -lt [DateTime]::UtcNow.AddDays(-2)) {
        try { [IO.Directory]::Delete($stale, $true) } catch {}
    }
}

$keepStage = $false
try {
    $tree = [IO.Path]::Combine($staged, $folder.Substring($base.Length).TrimStart('\', '/'))
    [void][IO.Directory]::CreateDirectory($tree)
    Expand-Records $tree
    & $makeWay
    try {
        Merge-Folder $staged $base
    } catch {
        $failure = $_
        try { Undo-Moves } catch {
            $keepStage = $true
            [Console]::Error.WriteLine("Cannot put the old files back; they are in ${stage}: $_")
        }
        throw $failure
    }
    & $tidyUp
} finally {
    if (!$keepStage) { try { [IO.Directory]::Delete($stage, $true) } catch {} }
}

$report = [Text.Encoding]::UTF8.GetBytes(((@('placed', $folder) + $newFolders + @('end', '')) -join "`0").Replace('\', '/'))
$stdout = [Console]::OpenStandardOutput()
$stdout.Write($report, 0, $report.Length)
$stdout.Flush()
