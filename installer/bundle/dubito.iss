; Inno Setup's recipe, which build.py runs. It installs for one user, with no administrator.
[Setup]
AppName=Dubito
AppVersion={#Version}
DefaultDirName={autopf}\Dubito
PrivilegesRequired=lowest
ArchitecturesInstallIn64BitMode=x64compatible
DisableProgramGroupPage=yes
OutputDir={#Dist}
OutputBaseFilename={#Name}
SetupIconFile={#Work}\dubito.ico
UninstallDisplayIcon={app}\Dubito.exe

[InstallDelete]
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Dist}\Dubito\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\Dubito"; Filename: "{app}\Dubito.exe"
Name: "{autoprograms}\Dubito demo"; Filename: "{app}\Dubito.exe"; Parameters: "demo"

[Run]
Filename: "{app}\Dubito.exe"; Description: "Open Dubito"; Flags: postinstall nowait skipifsilent
