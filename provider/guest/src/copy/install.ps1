# Unpacks records, whose hash the launcher has checked, beside $folder and then moves them into place.
param([IO.Stream]$data, [string]$folder, [string]$stageName, [bool]$isSecret, [string]$rootKind)

# The kind and stamp of each path that the copy needs.
$wanted = New-PathTable
# For each move: where the thing now is, and where the file that it replaced was put.
$moves = [Collections.Generic.Stack[object]]::new()

# A system without the program has no access control lists of this kind.
function Set-Rights([string]$path, [string[]]$how) {
    $program = @(Get-Command "$env:SystemRoot\System32\icacls.exe", icacls.exe -Type Application -ErrorAction Ignore)
    if (!$program) { return }
    $null = & $program[0] ([IO.Path]::GetFullPath($path)) @how /Q
    if ($LASTEXITCODE) { throw "Cannot set the access rights of $path." }
}

# Leaves it to its owner, the system and the administrators.
function Protect-File([string]$path) {
    Set-Rights $path '/inheritance:r', '/grant:r', '*S-1-3-4:F', '*S-1-5-18:F', '*S-1-5-32-544:F'
}

# What is renamed keeps the rights that it inherited in the stage, and those of a subfolder may be stricter.
function Reset-Rights([string]$path, [string]$parent) {
    if ($parent -ne $base -and !$isSecret) { Set-Rights $path '/reset', '/T' }
}

function Expand-Records([string]$into) {
    $reader = [IO.BinaryReader]::new([IO.Compression.DeflateStream]::new($data, [IO.Compression.CompressionMode]::Decompress))
    $buffer = [byte[]]::new(65536)
    while (($nameLength = $reader.ReadInt32()) -gt 0) {
        $name = [Text.Encoding]::UTF8.GetString($reader.ReadBytes($nameLength))
        $path = [IO.Path]::Combine($into, $name)
        $left = $reader.ReadInt64()
        if ($left -lt 0) {
            [void][IO.Directory]::CreateDirectory($path)
            $wanted["$root/$name"] = 'folder', '-'
            continue
        }
        if ($isSecret) { [IO.File]::Create($path).Dispose(); Protect-File $path }
        $file = [IO.File]::OpenWrite($path)
        try {
            while ($left -gt 0) {
                $count = $reader.BaseStream.Read($buffer, 0, [Math]::Min([long]$buffer.Length, $left))
                if (!$count) { throw 'The archive ends too early.' }
                $file.Write($buffer, 0, $count)
                $left -= $count
            }
        } finally { $file.Dispose() }
        $hash = [BitConverter]::ToString($reader.ReadBytes(32)).Replace('-', '')
        $wanted["$root/$name"] = $hash, [IO.File]::GetLastWriteTimeUtc($path).Ticks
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
            }
        }
        if ([IO.Directory]::Exists($new)) { Merge-Folder $new $old } else { Reset-Rights $old $into }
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
        if (!$backup) { Reset-Rights $old $into }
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
$root = $folder.Replace('\', '/').TrimEnd('/')
for ($above = $root; $above.Contains('/'); $above = $above.Substring(0, $above.LastIndexOf('/'))) {
    $wanted[$above] = $(if ($above -eq $root) { $rootKind } else { 'parent' }), '-'
}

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
    Use-Inherited
    $earlier = Read-Entries $record
    Remove-Copied $earlier @(Find-InTheWay $earlier $wanted)
    [string[]]$claims = @(Get-Claims $earlier $wanted)
    # A replaced file passes on its rights, and our own may date from before its content was secret.
    foreach ($claim in $claims) {
        if (!$isSecret) { break }
        $kind, $null, $path = $claim.Split([char[]]' ', 3)
        if ($kind.Length -eq 64 -and [IO.File]::Exists($path)) { Protect-File $path }
    }
    # Recorded first, so that the next attempt knows its own files if this one is killed.
    [string[]]$before = @(Read-Lines $record)
    $isRecorded = Add-ToRecord $claims
    try {
        Merge-Folder $staged $base
    } catch {
        $failure = $_
        try { Undo-Moves } catch {
            $keepStage = $true
            # Under another name, no later copy takes it for litter.
            try { [IO.Directory]::Move($stage, "$stage-old"); $stage += '-old' } catch {}
            [Console]::Error.WriteLine("Cannot put the old files back; they are in ${stage}: $_")
            throw $failure
        }
        if ($isRecorded -and $before) { [IO.File]::WriteAllLines($record, $before) }
        if ($isRecorded -and !$before) { [IO.File]::Delete($record); try { [IO.Directory]::Delete($ledger) } catch {} }
        throw $failure
    }
    Remove-Copied $earlier @(foreach ($path in $earlier.Keys) { if (!$wanted[$path]) { $path } })
    if ($isRecorded) { [IO.File]::WriteAllLines($record, [string[]](@("id $id") + $claims)) } else { $notes.Add('unrecorded') }
} finally {
    if (!$keepStage) { try { [IO.Directory]::Delete($stage, $true) } catch {} }
}

Write-Report $folder.Replace('\', '/')
