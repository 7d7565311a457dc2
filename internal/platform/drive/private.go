package drive

import (
	"path"
	"regexp"
	"strings"
	"unicode"
)

// The well-known credential files and directories, in lower case. They are matched by name, never by content.
var (
	credentialNames = newSet(`
		.git .hg .svn .kaggle .git-credentials .gitcookies .ssh .gnupg .aws .azure .kube .oci .password-store .secrets
		.netrc _netrc .authinfo .npmrc .yarnrc.yml .pypirc .dockercfg .pgpass pgpass.conf .my.cnf .mylogin.cnf
		.s3cfg .boto .htpasswd .vault-token .vault_pass .terraformrc .databrickscfg .sentryclirc .flaskenv .dev.vars
		.bash_history .zsh_history .psql_history .mysql_history .python_history .renviron .claude.json
		.mcp.json claude.local.md
		kubeconfig rclone.conf wp-config.php local.settings.json token.pickle serviceaccountkey.json
		application_default_credentials.json token.json kaggle.json credentials.csv new_user_credentials.csv rootkey.csv
		private.key privkey.key server.key client.key ca.key tls.key ssl.key localhost.key master.key secret.key`)
	credentialExtensions = newSet(`.p8 .p12 .pfx .pkcs12 .ppk .jks .keystore .keytab .kdbx .keychain .keychain-db .ovpn
		.kubeconfig .tfstate .tfvars .publishsettings`)
	// credentialPaths are ordinary names that hold credentials in a directory of this name.
	credentialPaths = newSet(`.docker/config.json .cargo/credentials .gem/credentials .bundle/config .m2/settings.xml
		.gradle/gradle.properties .composer/auth.json .codex/auth.json .config/gh .config/hub .config/gcloud .config/rclone
		.config/sops .huggingface/token huggingface/token .claude/settings.local.json`)
	// credentialPattern covers names with one of patternExtensions. Any other .key may be a Keynote presentation.
	credentialPattern = regexp.MustCompile(`^(` +
		`id_(rsa|dsa|ecdsa|ed25519)([-_][^.]*)?(\.key)?|ssh_host_\w+_key|` +
		`(client_secret|service[-_]account|.*-firebase-adminsdk-).*\.json|.*\.tfvars\.json|` +
		`\.?(secrets?|credentials)(\.[\w-]+)*\.(json|ya?ml|toml)|(.*_)?accesskeys\.csv|` +
		`.*([-_.](private|secret)|\.(com|org|net|io|dev|pem))\.key)$`)
	patternExtensions = newSet(`.json .yml .yaml .toml .csv .key`)
	// variantPattern matches an extension that names a deployment stage or numbers a copy: "app.env.production", ".netrc.1".
	variantPattern = regexp.MustCompile(`^\.(\d+|local|dev|development|test|testing|ci|qa|uat|preview|stage|staging|prod|production|live)$`)
	// publicPEMPattern matches the .pem files that by convention hold only certificates or public keys.
	publicPEMPattern = regexp.MustCompile(`(^|[-_.])(ca|cacerts?|certs?|certificate|crt|csr|chain|fullchain|bundle|roots|pub|pubkey|public([-_]?key)?)\.pem$`)
	// templateMarkers mark a file as a template: ".env.example", "example.env", "secrets.example.yaml".
	templateMarkers = newSet(`example sample template tmpl tpl dist`)
	// copyMarkerPattern matches what browsers and file managers add to the name of a copy.
	copyMarkerPattern = regexp.MustCompile(` (\(\d+\)|copy( \d+)?|- copy)`)
)

func newSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// IsPrivate reports whether any segment of the slash-separated path name is a well-known credential file or directory
// (.git included), a backup of one, or a temporary file. Revisions, models, the sandbox, apps and viewers get no such
// path. Pass the longest path that is known, because some names count only under a certain parent.
func IsPrivate(name string) bool {
	parent := ""
	for segment := range strings.SplitSeq(FoldPath(name), "/") {
		if IsTemp(segment) || isCredential(parent, segment) {
			return true
		}
		parent = segment
	}
	return false
}

// isCredential reports whether the folded name in the directory parent is a credential file, or a backup or copy of one.
func isCredential(parent, name string) bool {
	if original, _ := trimBackupAffix(name); original != name {
		// Vim's ".npmrc.swp" belongs to ".npmrc", and its ".id_rsa.swp" to "id_rsa".
		return isCredential(parent, original) || strings.HasPrefix(original, ".") && isCredential(parent, original[1:])
	}
	if strings.Contains(name, " ") {
		name = copyMarkerPattern.ReplaceAllString(name, "")
	}
	switch extension := path.Ext(name); {
	case strings.HasPrefix(name, ".env") || extension == ".env":
		return !isTemplate(name)
	case extension == ".pem":
		return !publicPEMPattern.MatchString(name)
	case credentialNames[name], credentialExtensions[extension], credentialPaths[parent+"/"+name]:
		return true
	case extension == "", patternExtensions[extension]:
		return credentialPattern.MatchString(name) && !templateMarkers[strings.TrimPrefix(path.Ext(strings.TrimSuffix(name, extension)), ".")]
	default:
		return variantPattern.MatchString(extension) && isCredential(parent, strings.TrimSuffix(name, extension))
	}
}

// isTemplate reports whether the last word of an environment file's name, apart from "env", is a template marker.
func isTemplate(name string) bool {
	words := strings.FieldsFunc(strings.TrimSuffix(name, ".env"), func(r rune) bool { return !unicode.IsLetter(r) })
	return len(words) > 0 && templateMarkers[words[len(words)-1]]
}

// FoldPath normalizes the case and invisible characters that some file systems ignore when they compare paths.
func FoldPath(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
