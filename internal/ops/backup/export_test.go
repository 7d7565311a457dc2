package backup

var CreateWithHook = createArchive
