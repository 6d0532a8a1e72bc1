@echo off
rem `launch --host HOST` for Windows. It leaves the project's folder first, where cmd would look for programs.
set "here=%~dp0"
cd /d "%SystemRoot%"
if defined SPOTTER_PYTHON call :try "%SPOTTER_PYTHON%" %*
call :try py.exe %*
call :try python.exe %*
call :try python3.exe %*
for %%p in ("%USERPROFILE%\.local\bin\python3*.exe") do call :try "%%p" %*
if "%~1"=="--copilot-hook" exit 0
"%SystemRoot%\System32\WindowsPowerShell\v1.0\powershell.exe" -NoProfile -ExecutionPolicy Bypass -File "%here%no-python.ps1"
exit

rem A name on PATH may be the Store's placeholder. `exit` is on the relay's line, since an update may change this file.
:try
%1 -I -S -c "import sys; sys.exit(sys.version_info < (3, 9))" <nul >nul 2>&1 || exit /b
%1 -I -S "%here%launch.py" %2 %3 & exit
