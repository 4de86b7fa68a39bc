# Installs the Puppet agent, and gives it the facts that lie beside this script.
param([string]$Package, [string]$Server)

$facts = Join-Path $env:ProgramData 'PuppetLabs\facter\facts.d'
New-Item $facts -ItemType Directory -Force | Out-Null
Copy-Item (Join-Path $PSScriptRoot 'facts.yaml') $facts

# msiexec has a window of its own, so PowerShell waits for it only when told to.
$arguments = '/qn', '/norestart', '/i', "`"$Package`"", "PUPPET_SERVER=$Server"
exit (Start-Process msiexec.exe $arguments -Wait -PassThru).ExitCode
