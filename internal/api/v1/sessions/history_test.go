package sessions_test

import "testing"

func TestTemplateChatHistoryIsStableAcrossApproval(t *testing.T) {
	f := newFixture(t)
	f.writeOnDisk("sales/agent.json", `{"userTemplate":"H[{chat_history}]"}`)
	sessionPath := sessionsPath + "/" + postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"}).SessionID
	postAndWait(f.Client, sessionPath+"/messages", object{"prompt": `call write_file {"path":"AGENTS.md","content":"x"}`})
	renderedPrompt := f.getLastModelRequest().Messages[0].Text
	f.assertContains(renderedPrompt, "H[User: hi\nAssistant: You said: hi]", true)
	postAndWait(f.Client, sessionPath+"/answer", object{"approve": false})
	f.assertEqual(f.getLastModelRequest().Messages[0].Text, renderedPrompt)
}
