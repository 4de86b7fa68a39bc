# Runs a user's script so that it stops at its first failure. It is dot-sourced all the way from the
# launcher, so that `$script:x` in a function means the script's own `$x`, as it does in a file.
param([IO.Stream]$_stdin)

$_source, $_successCodes, $_variables = $_values
for ($_at = 0; $_at -lt $_variables.Count; $_at += 2) {
    [Environment]::SetEnvironmentVariable($_variables[$_at], $_variables[$_at + 1])
}

# Windows PowerShell ignores a failing program. This returns the script with a check after each pipeline,
# on the same line so that line numbers hold. The checks need nothing from here, because a script block may
# be sent to a job or to another machine. They avoid the words, such as names of .NET's interop types, for which
# PowerShell writes a script to the event log.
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

    # Code that is read as data: filters in the manner of Get-ADUser, data sections, DSC configurations, workflows,
    # and blocks that may be turned into a pipeline object.
    $makesPipelines = $_source -match 'GetSteppablePipeline|GetPowerShell'
    function Test-Data($node) {
        for (; $node.Parent; $node = $node.Parent) {
            if ($node.GetType().Name -match '^(DataStatement|ConfigurationDefinition|Attribute)Ast$') { return $true }
            if ($node.IsWorkflow) { return $true }
            if ($makesPipelines -and $node.ScriptBlock.EndBlock.Statements.Count -eq 1) { return $true }
            if ($node -is [Management.Automation.Language.ScriptBlockExpressionAst] -and
                $node.Parent -is [Management.Automation.Language.CommandAst]) {
                $words = $node.Parent.CommandElements
                $at = $words.IndexOf($node)
                if ($at -gt 0 -and $words[$at - 1].Extent.Text -like '-*Filter') { return $true }
            }
        }
        $false
    }

    function Test-InBlock($node) { $node.Parent.GetType().Name -match '^(Statement|Named)BlockAst$' }

    function Test-InMethod($node) {
        while ($node -isnot [Management.Automation.Language.ScriptBlockAst]) { $node = $node.Parent }
        $node.Parent.Parent -is [Management.Automation.Language.FunctionMemberAst]
    }

    $plain = $_source.ToCharArray()
    $edits = [Collections.Generic.SortedDictionary[int, string]]::new()
    foreach ($pipeline in $tree.FindAll({ $args[0] -is [Management.Automation.Language.PipelineAst] }, $true)) {
        $names = @(foreach ($element in $pipeline.PipelineElements) {
            if ($element -is [Management.Automation.Language.CommandAst]) { [string]$element.GetCommandName() }
        })
        if (!$names.Count -or (Test-Data $pipeline)) { continue }
        if ($pipeline.Background -or $pipeline.Parent.GetType().Name -eq 'PipelineChainAst') { continue }

        # A subexpression would hold back output and unroll a collection, so where it can the check follows the
        # whole statement. Only in a method is `return x` more than `x; return`.
        $statement = $pipeline
        while ($statement.Parent -is [Management.Automation.Language.AssignmentStatementAst]) {
            $statement = $statement.Parent
        }
        $returns = $pipeline.Parent -is [Management.Automation.Language.ReturnStatementAst] -and
            (Test-InBlock $pipeline.Parent) -and !(Test-InMethod $pipeline)
        if ($returns) { $statement = $pipeline.Parent } elseif (!(Test-InBlock $statement)) { $statement = $pipeline }
        # Inside a string, doubled quotes shift the positions that the parser reports.
        $start = $statement.Extent.StartOffset
        $text = $statement.Extent.Text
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
            "else { throw ($failure) } }"
        if ($_source.Contains('$?')) {
            # The check would leave $? true. An ignored error is the one way to make it false again.
            $after = '; $PulumiSucceeded = $?' + $after + '; if (!$PulumiSucceeded) { Write-Error no -ErrorAction Ignore }'
        }
        if ($returns) {
            '      '.CopyTo(0, $plain, $start, 'return'.Length)
            $after += '; return'
        } elseif (!(Test-InBlock $statement)) {
            $before = '$(' + $before
            $after += ')'
        }
        $end = $start + $text.Length
        # After --%, the rest of the line belongs to the program.
        if ($pipeline.PipelineElements[-1].CommandElements.Extent.Text -contains '--%') {
            $end = $_source.IndexOf([char]10, $end) + 1
            if (!$end) { $end, $after = $_source.Length, "`n$after" }
            if (Test-InBlock $statement) { $after += '; ' }
        }
        # Outer pipelines come first, so they open first and close last.
        $edits[$start] += $before
        $edits[$end] = $after + $edits[$end]
    }
    $_source = [string]::new($plain)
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
# Under code page 65001, programs and jobs would get a byte order mark before their input. This resets the
# console's reader, so it waits until the launcher has read everything.
try { [Console]::InputEncoding = $OutputEncoding } catch {}
[Console]::SetIn([IO.StringReader]::new($_text))
$global:LASTEXITCODE = $global:PulumiExitCode = 0
try {
    if ($_text) {
        $_text -replace '\r?\n\z' -split '\r?\n' | . $_block | Out-Default
    } else {
        . $_block | Out-Default
    }
} catch {
    if ($_.Exception.Message -match '^line \d+: a program exited with code (-?\d+)$') {
        [Console]::Error.WriteLine($_.Exception.Message)
        exit [int]$Matches[1]
    }
    $_where = $_.InvocationInfo
    [Console]::Error.WriteLine("$($_where.ScriptName) line $($_where.ScriptLineNumber): $_".TrimStart())
    exit 1
}
exit $global:PulumiExitCode
