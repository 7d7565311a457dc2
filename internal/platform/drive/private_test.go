package drive

import (
	"strings"
	"testing"
)

func TestIsPrivate(t *testing.T) {
	for expected, names := range map[bool]string{
		true: `.env|a/.ENV.local|.envrc|prod.env|.env.example.local|#.env#|.#.env|.env~|prod.env.bak|.prod.env.swp|.npmrc|.npmrc.swp|` +
			`.netrc.~1~|.aws/credentials|.ssh/deploy|id_ed25519|id_rsa_work|id_rsa.old|.git/config|a/.docker/config.json|` +
			`.config/gh/hosts.yml|deploy.pem|server.key|example.com.key|client_secret_1.apps.json|credentials (1).json|` +
			`terraform.tfstate.backup|.streamlit/secrets.toml|.roost-1|.secrets.toml|.secrets.yaml|prod.env.local|app.env.production|` +
			`secrets.prod.yaml|token.json|credentials.csv|admin_accessKeys.csv|.kaggle/kaggle.json|.Renviron|.hg/hgrc|.netrc.1|` +
			`.npmrc.local|terraform.tfstate.1700000000.backup|credentials.tfrc.json|.credentials.json|app.env.test.local`,
		false: `.|.env.example|.env.local.sample|example.env|environment.md|env/readme.md|id_ed25519.pub|id_rsa.md|Roadmap.key|` +
			`Private Equity.key|cacert.pem|fullchain.pem|.gitignore|.github/ci.yml|.docker/Dockerfile|config.json|` +
			`credentials/nurses.md|credentials.md|secrets.py|policy.md~|~|#|.bak|secrets.example.yaml|trade-secrets.json|secrets.csv|tokens.json|` +
			`staff_credentials.csv|vite.env.d.ts|setup.env.md|report.1|.local|secrets.prod.md`,
	} {
		for name := range strings.SplitSeq(names, "|") {
			if actual := IsPrivate(name); actual != expected {
				t.Errorf("IsPrivate(%q) = %v, expected %v", name, actual, expected)
			}
		}
	}
}

func TestIsBackup(t *testing.T) {
	for expected, names := range map[bool]string{
		true:  `a.md~|#a.md#|.#a.md|a.md.orig|a.md.rej|A.BAK|a.md.old|.a.md.swp|~$a.docx|.~lock.a.odt#|a.md.~2~`,
		false: `a.md|#1 priority.md|C#|game.save|old|original.md|~notes.md`,
	} {
		for name := range strings.SplitSeq(names, "|") {
			if actual := IsBackup(name); actual != expected {
				t.Errorf("IsBackup(%q) = %v, expected %v", name, actual, expected)
			}
			if uploadName := SanitizeFileName(name); IsBackup(uploadName) {
				t.Errorf("SanitizeFileName(%q) = %q, which the index would skip", name, uploadName)
			}
		}
	}
}
