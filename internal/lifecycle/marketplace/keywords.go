package marketplace

// stopWords are words that are common to all purposes, and that also occur in the agents' texts.
const stopWords = `a about after all also always am an and any are around as ask asked asking asks at away be been before better build
	building but by can come comes could day do does doing done each every few find first for from get gets getting give gives go going
	good had has have help helping helps how i if in into is it its just keep keeps know like ll look lot m make makes making many me
	more most much my need needs never new next no not nothing of off on one or our out own people re real really run running s
	should show small so some someone something stuff t take team tell than that the their them then there these they thing things
	this time to too turn up us use used uses using ve very want was way we well were what when where which while who why will
	with work working works would you your`

// keywordsByCategory holds search terms that the description of a single agent would not contain. An official agent's
// category is its first tag.
var keywordsByCategory = map[string]string{
	"sales":            "sell seller salespeople buy buyer client revenue quota b2b sdr demo pitch proposal negotiate upsell",
	"marketing":        "marketer promote advertise audience followers seo traffic growth launch publicity instagram linkedin tiktok youtube",
	"engineering":      "developer programmer programming coding backend frontend api server infrastructure github downtime crash debug sre qa",
	"customer-support": "customer service inbox enquiry inquiry complain returns orders shipping shop store ecommerce",
	"operations":       "admin office ops accounting bookkeeping accountant rent runway profit supplier vendor workflow organize project",
	"people":           "employee staff workforce recruit talent applicant resume cv headcount vacancy pto culture",
	"product":          "pm roadmap backlog prioritize prioritise mvp prototype ux usability discovery startup",
	"personal":         "home household family kids life hobby holiday",
}
