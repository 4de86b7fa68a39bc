# Something else may since have taken a file's name, or moved into a folder. That stays.
function Remove-Copied($files, $folders) {
    foreach ($file in $files) {
        if ([IO.File]::Exists($file)) { [IO.File]::Delete($file) }
    }
    foreach ($folder in $folders) {
        if ([IO.Directory]::Exists($folder) -and ![IO.Directory]::GetFileSystemEntries($folder).Count) {
            [IO.Directory]::Delete($folder)
        }
    }
}
