/* keytune.exe: runs keytune with the Python beside it. With no arguments, as on a double click, it opens the page. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST 32768 /* of a path, and of a command line */

static wchar_t python[LONGEST + 32];
static wchar_t command[2 * LONGEST + 128];

/* As they were typed, so that their quoting reaches Python unchanged. */
static const wchar_t *own_arguments(void) {
    const wchar_t *rest = GetCommandLineW();
    BOOL quoted = FALSE;
    for (; *rest && (quoted || (*rest != L' ' && *rest != L'\t')); rest++) {
        if (*rest == L'"') quoted = !quoted;
    }
    return rest + wcsspn(rest, L" \t");
}

/* Python gets Ctrl-C too, and needs time to save. */
static BOOL WINAPI leave_to_python(DWORD event) { return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT; }

/* Whatever this process starts ends with it, even if it is killed. A browser that Python opens lives on. */
static void tie_to_this_process(HANDLE process) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    HANDLE job = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, process);
}

static DWORD run_python(const wchar_t *arguments) {
    GetModuleFileNameW(NULL, python, LONGEST);
    wcscpy(wcsrchr(python, L'\\'), L"\\python\\python.exe");
    swprintf(command, ARRAYSIZE(command), L"\"%ls\" -I -m keytune_service %ls", python, arguments);

    STARTUPINFOW startup;
    PROCESS_INFORMATION child;
    GetStartupInfoW(&startup);
    if (!CreateProcessW(python, command, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &startup, &child)) {
        fputs("keytune cannot start without the folder \"python\" beside it.\n"
              "Right-click the zip, choose Extract All, and start keytune in the new folder.\n", stderr);
        return 1;
    }
    tie_to_this_process(child.hProcess);
    SetConsoleCtrlHandler(leave_to_python, TRUE);
    ResumeThread(child.hThread);
    WaitForSingleObject(child.hProcess, INFINITE);
    DWORD status = 1;
    GetExitCodeProcess(child.hProcess, &status);
    return status;
}

int wmain(void) {
    const wchar_t *arguments = own_arguments();
    BOOL double_clicked = !*arguments;
    if (double_clicked) fputs("Starting keytune. The first time, this can take a minute.\n", stderr);
    DWORD status = run_python(double_clicked ? L"app" : arguments);
    if (status && double_clicked) { /* or the window would close before its error is read */
        fputs("Press Enter to close this window.\n", stderr);
        getchar();
    }
    return status;
}
