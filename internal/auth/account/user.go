package account

import (
	"context"
	"errors"
	"fmt"
	"net/mail"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

const (
	maxEmailBytes = 254 // the longest address that SMTP carries
	maxNameLength = 100
)

var errNoUser = apperr.NotFound.New("User not found.")

// User is an account that can sign in.
type User struct {
	ID    int64  // never reused
	Email string // lower case
	Name  string // may be empty
	Admin bool
}

// NewUser describes a user to create.
type NewUser struct {
	Email    string
	Password string // if the policy allows none, they sign in through the identity provider
	Name     string
	Admin    bool
}

// CreateUser creates a user and their personal workspace.
func (s *Service) CreateUser(ctx context.Context, params NewUser) (Principal, error) {
	return s.createUser(ctx, params, createOptions{})
}

// createOptions holds additional conditions for creating a user, checked in the same transaction.
type createOptions struct {
	onlyFirst     bool // IDs are allocated serially, so only one user is ever first
	needsPassword bool
	afterInsert   func(*db.Tx, User) error // may be nil
}

func (s *Service) createUser(ctx context.Context, params NewUser, options createOptions) (Principal, error) {
	user := User{Email: normalizeEmail(params.Email), Name: strings.TrimSpace(params.Name), Admin: params.Admin}
	if err := user.validateUser(); err != nil {
		return Principal{}, err
	}
	var hash string
	if params.Password != "" || options.needsPassword || s.passwords == PasswordsRequired {
		var err error
		if hash, err = s.hashNewPassword(ctx, "password", params.Password); err != nil {
			return Principal{}, err
		}
	}
	var created Principal
	err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
		if created, err = s.insertUser(ctx, tx, user, hash); created.User.ID > 1 && options.onlyFirst {
			return errAlreadySetUp
		}
		if err == nil && options.afterInsert != nil {
			err = options.afterInsert(tx, created.User)
		}
		if err != nil {
			return err
		}
		return s.makeDrive(created.Home.Slug)
	})
	if db.IsUniqueViolation(err) {
		return Principal{}, apperr.Conflict.New("A user with the email %s already exists.", user.Email)
	}
	if err != nil {
		return Principal{}, fmt.Errorf("create user: %w", err)
	}
	return created, nil
}

// insertUser returns the allocated ID, even with an error. The caller creates the drive.
func (s *Service) insertUser(ctx context.Context, tx *db.Tx, user User, passwordHash string) (p Principal, err error) {
	p.Kind, p.User = UserPrincipal, user
	if err := tx.QueryRow(ctx, `UPDATE user_ids SET last_id = last_id + 1 RETURNING last_id`).Scan(&p.User.ID); err != nil {
		return p, err
	}
	if p.Home, err = s.insertPersonalWorkspace(ctx, tx, p.User); err != nil {
		return p, err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO users (id, email, name, admin, password_hash, home_id, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		p.User.ID, user.Email, user.Name, user.Admin, passwordHash, p.Home.ID, s.now().UnixMilli())
	if err != nil {
		return p, err
	}
	if err := insertMember(ctx, tx, p.Home, p.User, Owner); err != nil {
		return p, err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM setup_tokens`); err != nil { // any user completes the setup
		return p, err
	}
	return p, recordUserChange(ctx, tx, audit.UserCreated, "", p.User.ID, audit.Details{"admin": strconv.FormatBool(user.Admin)})
}

// Profile is a user with their sign-in methods.
type Profile struct {
	User
	HasPassword   bool
	Linked        bool  // to an identity at a provider
	DeactivatedAt int64 // 0 if they are active
}

const selectProfiles = `
	SELECT id, email, name, admin, password_hash <> '', EXISTS (SELECT 1 FROM identities WHERE user_id = users.id), deactivated_at
	FROM users`

func scanProfile(row db.Row) (p Profile, err error) {
	err = row.Scan(&p.ID, &p.Email, &p.Name, &p.Admin, &p.HasPassword, &p.Linked, &p.DeactivatedAt)
	return p, mapNoRows(err, errNoUser)
}

// GetProfile returns one user's profile.
func (s *Service) GetProfile(ctx context.Context, userID int64) (Profile, error) {
	return getProfileBy(ctx, s.db, "id", userID)
}

// getProfileBy finds a user by a unique column.
func getProfileBy(ctx context.Context, q db.Querier, column string, value any) (Profile, error) {
	return scanProfile(q.QueryRow(ctx, selectProfiles+` WHERE `+column+` = $1`, value))
}

// ListProfiles returns up to limit profiles whose ids are above after, oldest first.
func (s *Service) ListProfiles(ctx context.Context, after int64, limit int) ([]Profile, error) {
	return db.Collect(ctx, s.db, scanProfile, selectProfiles+` WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// getActiveUser returns the active user with the normalized email. Admin is never set.
func getActiveUser(ctx context.Context, q db.Querier, email string) (User, error) {
	p, err := getProfileBy(ctx, q, "email", email)
	if errors.Is(err, errNoUser) {
		return User{}, apperr.NotFound.New("No user has the email %s. An administrator can create or invite them.", email)
	} else if p.DeactivatedAt != 0 {
		return User{}, apperr.Conflict.New("The account of %s is deactivated.", email)
	}
	p.Admin = false
	return p.User, err
}

// ListUsers returns up to limit users whose ids are above after, oldest first.
func (s *Service) ListUsers(ctx context.Context, after int64, limit int) ([]User, error) {
	profiles, err := s.ListProfiles(ctx, after, limit)
	users := make([]User, len(profiles))
	for i, p := range profiles {
		users[i] = p.User
	}
	return users, err
}

// SetName changes a user's display name, which may be empty.
func (s *Service) SetName(ctx context.Context, user User, name string) (User, error) {
	user.Name = strings.TrimSpace(name)
	if err := validateName(user.Name); err != nil {
		return User{}, err
	}
	return user, s.db.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `UPDATE users SET name = $2 WHERE id = $1 AND name <> $2`, user.ID, user.Name)
		change := audit.Change{Action: audit.UserRenamed, Target: user.getAuditTarget(), Details: audit.Details{"name": user.Name}}
		return audit.RecordIf(ctx, tx, change, n, err)
	})
}

func (u User) validateUser() error {
	if !isEmail(u.Email) {
		return apperr.Invalid.New("Field 'email' must be an email address, such as ada@example.com.")
	}
	return validateName(u.Name)
}

func validateName(name string) error {
	if utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return apperr.Invalid.New("Field 'name' must be one line of at most %d characters.", maxNameLength)
	}
	return nil
}

// cleanRequiredName trims and checks the name of a workspace or a key.
func cleanRequiredName(name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" {
		return "", apperr.Invalid.New("Field 'name' must not be empty.")
	}
	return name, validateName(name)
}

// CleanEmail returns an email in the form in which it is stored and compared, and whether it is an address at all.
func CleanEmail(email string) (string, bool) {
	email = normalizeEmail(email)
	return email, isEmail(email)
}

// normalizeEmail returns the form in which an email is stored and compared.
func normalizeEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

func isEmail(email string) bool {
	if len(email) > maxEmailBytes {
		return false
	}
	address, err := mail.ParseAddress(email)
	return err == nil && address.Address == email
}

// LockUser is LockWorkspace for the row of a user.
func LockUser(ctx context.Context, tx *db.Tx, userID int64) (rowCount int64, err error) {
	return tx.Exec(ctx, `UPDATE users SET name = name WHERE id = $1`, userID)
}
