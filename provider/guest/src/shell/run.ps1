# Runs a user's script so that it stops at its first failure. It is dot-sourced all the way from the
# launcher, so that `$script:x` in a function means the script's own `$x`, as it does in a file.
param([string]$_source, [string]$_successCodes, [IO.Stream]$_stdin)

# Windows PowerShell ignores a failing program. This returns the script with a check after each pipeline,
# on the same line so that line numbers hold. The checks need nothing from here, because a script block may
# be sent to a job or to another machine.
$_addChecks = {
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($_source, [ref]$null, [ref]$errors)
    if ($errors) { throw "line $($errors[0].Extent.StartLineNumber): $($errors[0].Message)" }
    $readsExitCode = {
        param($node)
        $node -is [Management.Automation.Language.VariableExpressionAst] -and
        $node.VariablePath.UserPath -match '^(\w+:)?LASTEXITCODE$' -and
        !($node.Parent -is [Management.Automation.Language.AssignmentStatementAst] -and $node.Parent.Left -eq $node)
    }
    if ($tree.Find($readsExitCode, $true)) { return $_source }

    # Code that is read as data: filters in the manner of Get-ADUser, data sections and DSC configurations.
    function Test-Data($node) {
        for (; $node.Parent; $node = $node.Parent) {
            if ($node.GetType().Name -match '^(DataStatement|ConfigurationDefinition|Attribute)Ast$') { return $true }
            if ($node -is [Management.Automation.Language.ScriptBlockExpressionAst] -and
                $node.Parent -is [Management.Automation.Language.CommandAst]) {
                $words = $node.Parent.CommandElements
                $at = $words.IndexOf($node)
                if ($at -gt 0 -and $words[$at - 1].Extent.Text -like '-*Filter') { return $true }
            }
        }
        $false
    }

    $edits = [Collections.Generic.SortedDictionary[int, string]]::new()
    foreach ($pipeline in $tree.FindAll({ $args[0] -is [Management.Automation.Language.PipelineAst] }, $true)) {
        $names = @(foreach ($element in $pipeline.PipelineElements) {
            if ($element -is [Management.Automation.Language.CommandAst]) { [string]$element.GetCommandName() }
        })
        if (!$names.Count -or (Test-Data $pipeline)) { continue }
        # Inside a string, doubled quotes shift the positions that the parser reports.
        $start = $pipeline.Extent.StartOffset
        $text = $pipeline.Extent.Text
        if ([string]::CompareOrdinal($_source, $start, $text, 0, $text.Length)) { continue }

        # A cmdlet or function may leave behind the code of a program whose failure it has dealt with.
        $isProgram = '$true'
        if (!@($names -notmatch '^(?!(iex|Invoke-Expression)$)[\w.-]+$').Count) {
            $isProgram = "('$($names -join "','")' | ForEach-Object { @(Get-Command `$_ -ErrorAction Ignore)[0] } | " +
                "Where-Object { `$_.CommandType -in 'Application', 'ExternalScript' })"
        }
        $failure = "'line $($pipeline.Extent.StartLineNumber): a program exited with code ' + `$global:LASTEXITCODE"
        $before = if ($text.Contains('$?')) { '' } else { '$global:LASTEXITCODE = 0; ' }
        $after = "; if (`$global:LASTEXITCODE -and $isProgram) { " +
            "if (`$global:LASTEXITCODE -in $_successCodes) { `$global:PulumiExitCode = `$global:LASTEXITCODE } " +
            "else { throw [Runtime.InteropServices.ExternalException]::new($failure, `$global:LASTEXITCODE) } }"
        if ($_source.Contains('$?')) {
            # The check would leave $? true. An ignored error is the one way to make it false again.
            $after = '; $PulumiSucceeded = $?' + $after + '; if (!$PulumiSucceeded) { Write-Error no -ErrorAction Ignore }'
        }
        if ($pipeline.Parent.GetType().Name -notmatch '^(Statement|Named)BlockAst$') {
            $before = '$(' + $before
            $after += ')'
        }
        # Outer pipelines come first, so they open first and close last.
        $edits[$start] += $before
        $edits[$start + $text.Length] = $after + $edits[$start + $text.Length]
    }
    $checked = [Text.StringBuilder]::new()
    $done = 0
    foreach ($edit in $edits.GetEnumerator()) {
        [void]$checked.Append($_source, $done, $edit.Key - $done).Append($edit.Value)
        $done = $edit.Key
    }
    $checked.Append($_source.Substring($done)).ToString()
}

$_block = [ScriptBlock]::Create((& $_addChecks))
$_text = [IO.StreamReader]::new($_stdin).ReadToEnd()
[Console]::SetIn([IO.StringReader]::new($_text))
$global:LASTEXITCODE = $global:PulumiExitCode = 0
try {
    if ($_text) {
        $_text -replace '\r?\n\z' -split '\r?\n' | . $_block | Out-Default
    } else {
        . $_block | Out-Default
    }
} catch {
    if ($_.Exception.GetType() -eq [Runtime.InteropServices.ExternalException]) {
        [Console]::Error.WriteLine($_.Exception.Message)
        exit $_.Exception.ErrorCode
    }
    $_where = $_.InvocationInfo
    [Console]::Error.WriteLine("$($_where.ScriptName) line $($_where.ScriptLineNumber): $_".TrimStart())
    exit 1
}
exit $global:PulumiExitCode
