"""What PowerShell is given, and that a script means what it would mean in a file."""

import base64
import subprocess

import pytest

from guests import SshGuest, programs
from harness import Failed, Secret

UNCHANGED = r"""
    function Get-List { return New-Object Collections.ArrayList }
    $list = Get-List; [void]$list.Add(1); $list.GetType().Name
    function Get-Set { if ($true) { return New-Object 'Collections.Generic.HashSet[int]' }; 'no' }
    (Get-Set).GetType().Name
    function Get-One { return Write-Output -NoEnumerate @(1) }
    (Get-One) -is [Collections.ICollection]
    function Get-Nothing { return Out-Null }
    @(Get-Nothing).Count
    function Get-Slowly { return 1..2 | ForEach-Object { Write-Host "made $_"; $_ } }
    Get-Slowly | ForEach-Object { Write-Host "got $_" }
    1..2 | ForEach-Object { return Write-Output "item $_"; 'no' }
    class Box { [object] List() { return New-Object Collections.ArrayList } }
    [Box]::new().List().GetType().Name
    $a = $b = New-Object Collections.Queue; $a.GetType().Name; $b.GetType().Name
    @{ stack = New-Object Collections.Stack }.stack.GetType().Name
    (New-Object Collections.ArrayList).GetType().Name
    for ($i = Write-Output 0; $i -lt 1; $i = Write-Output ($i + 1)) { "round $i" }
    $steps = { Write-Output stepped }.GetSteppablePipeline(); $steps.Begin($false); $steps.End()
    /bin/echo --% a;b $c
    $said = /bin/echo --% d
    $said
    /bin/echo --% last"""


def test_case_123_a_script_gives_what_it_gives_as_a_file(winrm, run):
    (winrm.root / "script.ps1").write_text(UNCHANGED)
    command = [programs.pwsh(), "-NoProfile", "-File", winrm.root / "script.ps1"]
    expected = subprocess.check_output(command, env=winrm.environment, text=True)
    assert expected.startswith("ArrayList\n") and expected.endswith("last\n")
    assert run(winrm, UNCHANGED).outputs["stdout"] + "\n" == expected


def test_case_123_those_forms_still_stop_at_a_failing_program(winrm, run):
    script = """
        function Get-It { return sh -c 'exit 3' }
        try { Get-It } catch { "$_" }
        try { $said = sh -c 'echo kept; exit 4' } catch { "$_, $said" }
        try {
            /bin/false --% x
        } catch { "$_" }
    """
    assert run(winrm, script).outputs["stdout"].splitlines() == [
        "line 2: a program exited with code 3",
        "line 4: a program exited with code 4, kept",
        "line 6: a program exited with code 1",
    ]


def test_case_119_nothing_of_the_users_is_in_the_text_of_our_scripts(winrm, run, engine):
    winrm.install("powershell.exe", 'tee "$TEST_GUEST/input" | powershell "$@"')

    def script_text():
        first_line = (winrm.root / "input").read_text().splitlines()[0]
        return base64.b64decode(first_line).decode().partition("\0")[0]

    # Each script that PowerShell has compiled on the way here.
    script = "(Get-PSCallStack).Position.StartScriptPosition.GetFullScript(); $env:KEY.Length"
    seen = run(winrm, script, environment={"KEY": "hunter2", "LAST": ""}).outputs["stdout"]
    assert "$_addChecks" in seen and seen.endswith("\n7") and "hunter2" not in seen
    assert "Get-PSCallStack" not in script_text()

    inputs = {"connection": winrm.connection(), "content": "", "remotePath": Secret("hunter2/a")}
    copy = engine.create("Copy", inputs)
    assert "hunter2" not in script_text()
    copy.destroy()
    assert "hunter2" not in script_text() and not list(winrm.home.iterdir())


def test_case_119_the_checks_give_powershell_no_reason_to_log_a_script(winrm, run):
    run(winrm, "sh -c true; Set-Content checked $MyInvocation.MyCommand.ScriptBlock")
    assert "a program exited" in (winrm.home / "checked").read_text()
    judge = """
        $private = [Reflection.BindingFlags]'NonPublic,Static'
        $check = [scriptblock].GetMethod('CheckSuspiciousContent', $private)
        foreach ($text in (Get-Content -Raw checked), '[Runtime.InteropServices.Marshal]') {
            [bool]$check.Invoke($null, @([scriptblock]::Create($text).Ast))
        }
    """
    assert run(winrm, judge).outputs["stdout"].split() == ["False", "True"]


def test_case_124_programs_get_utf_8_without_a_byte_order_mark(winrm, run):
    # Here the console's encoding comes from the locale, as on Windows from the code page.
    winrm.environment["LC_ALL"] = "en_US.ISO-8859-1"
    script = "$in = [Console]::InputEncoding; $in.WebName; $in.GetPreamble().Length"
    script += "; [Console]::ReadLine()"
    assert run(winrm, script, stdin="é").outputs["stdout"].split() == ["utf-8", "0", "é"]


def test_case_122_exit_codes_pass_through_powershell_as_the_ssh_shell(start_guest, run):
    guest = start_guest(SshGuest, windows=True)
    guest.use_powershell_as_shell()
    outputs = run(guest, "$input; exit 7", stdin="given", successExitCodes=[7]).outputs
    assert (outputs["stdout"], outputs["exitCode"]) == ("given", 7)
    with pytest.raises(Failed, match="exited with code 9"):
        run(guest, "sh -c 'exit 9'", successExitCodes=[0, 1])
    (guest.root / "bin/powershell.exe").unlink()
    with pytest.raises(Failed, match="exited with code 1"):
        run(guest, "'never runs'")
