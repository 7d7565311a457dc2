package libreoffice

// script converts standard input to standard output. Each run gets a new profile in its own temporary directory, so no
// document can affect another. A profile with the current build ID saves a restart, which exit code 81 requests.
const script = `set -e
mkdir -p profile/user/extensions output
printf %s "$SETTINGS" >profile/user/registrymodifications.xcu
printf %s "$(sed -n 's/^buildid=//p' "$VERSION_FILE")" >profile/user/extensions/buildid
cat >document
convert() {
	"$SOFFICE" "-env:UserInstallation=file://$PWD/profile" --headless --norestore --nolockcheck \
		"--infilter=$INPUT_FILTER" --convert-to "$OUTPUT_FILTER" --outdir output document >&2
}
convert || { code=$?; [ $code = 81 ] || exit $code; convert; }
cat output/* || exit 65`

// noOutputExitCode is the exit code of script if LibreOffice exits normally without a result.
const noOutputExitCode = 65

// settings disables macros, links and recalculation. It also marks the profile as installed and current, which skips
// the copying of templates and the graphics self-tests, four fifths of a small conversion's CPU time.
const settings = `<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
	<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
	<prop oor:name="MacroSecurityLevel"><value>3</value></prop>
	<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
</item>
<item oor:path="/org.openoffice.Office.Writer/Content/Update"><prop oor:name="Link"><value>0</value></prop></item>
<item oor:path="/org.openoffice.Office.Calc/Content/Update"><prop oor:name="Link"><value>1</value></prop></item>
<item oor:path="/org.openoffice.Office.Calc/Formula/Load"><prop oor:name="OOXMLRecalcMode"><value>1</value></prop></item>
<item oor:path="/org.openoffice.Office.Common/Misc">
	<prop oor:name="FirstRun"><value>false</value></prop>
	<prop oor:name="UseOpenCL"><value>false</value></prop>
</item>
<item oor:path="/org.openoffice.Setup/Office"><prop oor:name="ooSetupInstCompleted"><value>true</value></prop></item>
<item oor:path="/org.openoffice.Setup/Product"><prop oor:name="ooSetupLastVersion"><value>999.0</value></prop></item>
<item oor:path="/org.openoffice.Setup/L10N"><prop oor:name="ooLocale"><value>en-US</value></prop></item>
</oor:items>`
