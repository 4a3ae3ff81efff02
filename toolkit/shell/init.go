package shell

// Init makes the sandbox available. Call it first in main, or in TestMain.
//
// The sandbox is set up by a copy of the running program. In that copy, Init
// does the work and never returns. Otherwise it returns at once.
func Init() { initSandbox() }
