package audit

// Action is the type of an audited event.
type Action string

// The actions. docs/operations/audit.md gives the target and details of each.
const (
	SignedIn     Action = "sign_in.succeeded"
	SignInFailed Action = "sign_in.failed"
	SignedOut    Action = "sign_in.ended"

	UserCreated     Action = "user.created"
	UserRenamed     Action = "user.renamed"
	UserDeactivated Action = "user.deactivated"
	UserReactivated Action = "user.reactivated"
	PasswordChanged Action = "user.password_changed"
	IdentityLinked  Action = "user.linked"
	SignOnReset     Action = "user.sign_on_reset"
	RecoveryOffered Action = "user.recovery_offered"

	WorkspaceCreated     Action = "workspace.created"
	WorkspaceOnboarded   Action = "workspace.onboarded"
	WorkspaceTransferred Action = "workspace.handed_over"
	HistoryPruned        Action = "history.pruned"

	MemberAdded       Action = "member.added"
	RoleChanged       Action = "member.role_changed"
	MemberRemoved     Action = "member.removed"
	InvitationCreated Action = "invitation.created"
	InvitationRevoked Action = "invitation.revoked"
	KeyCreated        Action = "key.created"
	KeyRevoked        Action = "key.revoked"

	ProviderAdded      Action = "provider.added"
	ProviderChanged    Action = "provider.changed"
	ProviderRemoved    Action = "provider.removed"
	DefaultProviderSet Action = "provider.made_default"

	PriceSet           Action = "price.set"
	PriceRemoved       Action = "price.removed"
	BudgetLimitSet     Action = "cap.set"
	BudgetLimitRemoved Action = "cap.removed"

	MCPKeySet         Action = "mcp_key.set"
	MCPKeyRemoved     Action = "mcp_key.removed"
	SecretSet         Action = "secret.set"
	SecretRemoved     Action = "secret.removed"
	ConnectionCreated Action = "connection.created"
	ConnectionRemoved Action = "connection.removed"

	ShareOffered   Action = "share.offered"
	ShareAccepted  Action = "share.accepted"
	ShareDeclined  Action = "share.declined"
	ShareRevoked   Action = "share.revoked"
	ShareSuspended Action = "share.suspended"
	ShareResumed   Action = "share.resumed"

	ListingPublished   Action = "listing.published"
	ListingRemoved     Action = "listing.removed"
	ListingQuarantined Action = "listing.quarantined"
	ListingReleased    Action = "listing.released"
	ListingSuspended   Action = "listing.suspended"
	ListingResumed     Action = "listing.resumed"
	SubscriberRevoked  Action = "listing.subscriber_revoked"

	Subscribed           Action = "subscription.created"
	Cloned               Action = "subscription.cloned"
	Acknowledged         Action = "subscription.acknowledged"
	SubscriptionDetached Action = "subscription.detached"
	SubscriptionDeleted  Action = "subscription.deleted"

	OnboardingCompleted Action = "onboarding.completed"
	OnboardingCleared   Action = "onboarding.cleared"
	ApprovalGranted     Action = "approval.granted"
	ApprovalDenied      Action = "approval.denied"
)

// ListActions returns every action.
func ListActions() []Action {
	return []Action{
		SignedIn, SignInFailed, SignedOut,
		UserCreated, UserRenamed, UserDeactivated, UserReactivated, PasswordChanged, IdentityLinked, SignOnReset, RecoveryOffered,
		WorkspaceCreated, WorkspaceOnboarded, WorkspaceTransferred, HistoryPruned,
		MemberAdded, RoleChanged, MemberRemoved, InvitationCreated, InvitationRevoked, KeyCreated, KeyRevoked,
		ProviderAdded, ProviderChanged, ProviderRemoved, DefaultProviderSet,
		PriceSet, PriceRemoved, BudgetLimitSet, BudgetLimitRemoved,
		MCPKeySet, MCPKeyRemoved, SecretSet, SecretRemoved, ConnectionCreated, ConnectionRemoved,
		ShareOffered, ShareAccepted, ShareDeclined, ShareRevoked, ShareSuspended, ShareResumed,
		ListingPublished, ListingRemoved, ListingQuarantined, ListingReleased, ListingSuspended, ListingResumed, SubscriberRevoked,
		Subscribed, Cloned, Acknowledged, SubscriptionDetached, SubscriptionDeleted,
		OnboardingCompleted, OnboardingCleared, ApprovalGranted, ApprovalDenied,
	}
}
