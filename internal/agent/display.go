package agent

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// MaxNameLength is how many characters a short name may have.
const MaxNameLength = 32

// ForbiddenInName is the body of a regular expression character class: the characters not allowed in a short name.
const ForbiddenInName = "[\\]<>`\\p{Cc}"

var forbiddenInName = regexp.MustCompile("[" + ForbiddenInName + "]")

// ShortName is the name as /v1 allows it, which may be empty. Only a bot saved through /api/v1 can have another.
func (a Agent) ShortName() string { return shortenName(a.Name) }

func shortenName(name string) string {
	allowed := []rune(forbiddenInName.ReplaceAllString(name, ""))
	return string(allowed[:min(len(allowed), MaxNameLength)])
}

func checkName(name string) error {
	if name == "" || shortenName(name) != name {
		return apperr.Invalid.New("A name must have 1 to %d characters, with no [, ], <, >, ` or control character.", MaxNameLength)
	}
	return nil
}

func checkSlug(slug string) error {
	if slug == account.RootSlug {
		return apperr.Invalid.New("The slug %q is reserved for the default agent.", slug)
	} else if account.GenerateSlug(slug, "agent", 1) != slug {
		return apperr.Invalid.New("A slug must be lower-case letters and digits joined by single hyphens, up to 40 characters.")
	}
	return nil
}

// Display is an update to an agent's name and icon. A nil field is unchanged, and an empty Icon removes the icon.
type Display struct{ Name, Icon *string }

// normalizeDisplay validates d for an agent in directory, and returns its stored form.
func (d Display) normalizeDisplay(directory drive.Dir) (Display, error) {
	if d.Name != nil {
		if err := checkName(*d.Name); err != nil {
			return d, err
		}
	}
	if d.Icon == nil || *d.Icon == "" {
		return d, nil
	}
	icon, err := CleanPath(*d.Icon)
	// With a colon a browser may read it as a URL, and it reads a backslash as a slash.
	if err != nil || icon == rootPath || strings.ContainsAny(icon, `:\`) {
		return d, apperr.Invalid.New("An icon must be a path inside the agent's folder, such as assets/icon.png, and not a URL.")
	}
	if info, err := directory.Stat(icon); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.Mode().IsRegular()) {
		return d, apperr.Invalid.New("The icon %q does not lead to a file inside the agent's folder.", icon)
	}
	d.Icon = &icon
	return d, nil
}
