# Decides, before anything moves, which paths become ours.

# The paths of $entries that are a file where a folder is wanted, or the reverse, or lie inside such a folder.
function Find-InTheWay($entries, $wanted) {
    foreach ($path in $entries.Keys) {
        if ($wanted[$path]) {
            if (($wanted[$path][0] -in $folderKinds) -ne ($entries[$path][-1][0] -in $folderKinds)) { $path }
            continue
        }
        for ($above = $path; $above.Contains('/')) {
            $above = $above.Substring(0, $above.LastIndexOf('/'))
            if ($wanted[$above] -and $wanted[$above][0] -notin $folderKinds) { $path; break }
        }
    }
}

# Our new entries, as lines. A path that exists is ours only if it is a copy's work.
function Get-Claims($mine, $wanted) {
    $others = $null
    foreach ($path in $wanted.Keys) {
        $kind, $stamp = $wanted[$path]
        $isFolder = $kind -in $folderKinds
        if (![IO.File]::Exists($path) -and ![IO.Directory]::Exists($path)) { "$kind $stamp $path"; continue }
        if ($null -eq $others) { $others = Read-Entries @(Get-OtherRecords) }
        $isOurs = $mine[$path] -and $mine[$path][-1][0] -notin 'kept', 'used'
        foreach ($entry in $others[$path]) { $isOurs = $isOurs -or ($isFolder -and $entry[0] -in 'folder', 'parent') }
        if ($isOurs -or (Find-Unchanged $others[$path])) {
            "$kind $stamp $path"
        } elseif (!$isFolder) {
            "kept - $path"
        } elseif ($kind -ne 'parent') {
            "used - $path"
        }
    }
}
