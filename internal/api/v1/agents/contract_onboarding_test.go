//go:build services

package agents_test

func runOnboardingScenario(c contractFixture) {
	writeOnboardingConfig := func(onboarding string) {
		c.Do("PUT /v1/ws/"+c.Workspace+"/files/desk/agent.json", `{"onboarding":`+onboarding+`}`)
	}
	markBody, clearBody := object{"onboarded": true}, object{"onboarded": false}
	setup := object{"path": "desk/setup", "slug": "desk-setup", "command": "true", "apiScopes": []string{"agents"}}
	c.callOperation("POST /agents", object{"path": "desk", "slug": "desk", "apps": []object{setup}}, 201)
	c.callOperation("POST /agents/{desk}/onboarded", markBody, 200)
	c.callOperation("POST /agents/{desk}/onboarded", clearBody, 200)

	writeOnboardingConfig(`{"kind":"chat"}`)
	var opened struct{ SessionID string }
	c.callOperation("POST /agents/{desk}/onboarding-session", nil, 200).Decode(&opened)
	bySession := "POST /agent/sessions/{" + opened.SessionID + "}/onboarded"
	c.callOperation(bySession, markBody, 409)
	c.Do("POST /v1/ws/"+c.Workspace+"/agent/sessions/"+opened.SessionID+"/messages/wait", `{"prompt":"Hello"}`).Expect(200)
	c.callOperation(bySession, markBody, 200)
	c.callOperation(bySession, clearBody, 200)

	writeOnboardingConfig(`{"kind":"app","app":"setup"}`)
	c.callOperation("POST /app/onboarded", markBody, 403)
	admin := c.Client
	defer func() { c.Client = admin }()
	c.Client = c.AsApp(c.Workspace, "desk-setup")
	c.callOperation("POST /app/onboarded", markBody, 200)
	c.callOperation("POST /app/onboarded", clearBody, 200)
}
