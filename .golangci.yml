version: "2"

run:
  build-tags: [services]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling, common-false-positives]
  settings:
    misspell:
      ignore-rules: [cancelled, modle] # modle is the tests' misspelled key
    staticcheck:
      # A fault is a sentence for a person, so it starts with a capital and ends with a stop.
      checks: [all, -ST1005]
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unexported-return
        - name: var-naming
    depguard:
      rules:
        vendor-sdks:
          files: ["!**/internal/llm/{anthropic,gemini,openai}/**", "!$test"]
          deny:
            - { pkg: github.com/openai/openai-go, desc: only llm's leaf packages import a vendor's SDK }
            - { pkg: github.com/anthropics/anthropic-sdk-go, desc: only llm's leaf packages import a vendor's SDK }
            - { pkg: google.golang.org/genai, desc: only llm's leaf packages import a vendor's SDK }
        json:
          files: ["!**/internal/platform/jsonopt/**"]
          deny: [{ pkg: encoding/json$, desc: use encoding/json/v2 and the options in platform/jsonopt }]
        # A directory of internal/ imports only those after it in this list. Tests and *test packages are exempt.
        #   cli server api ops lifecycle chat tool memory session workspace agent knowledge auth llm platform
        cli:
          files: [&tests "!$test", &helpers "!**/*test/*.go", "**/internal/{server,api,ops,lifecycle,chat,tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/cli }]
        server:
          files: [*tests, *helpers, "**/internal/{api,ops,lifecycle,chat,tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/server }]
        api:
          files: [*tests, *helpers, "**/internal/{ops,lifecycle,chat,tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/api }]
        ops:
          files: [*tests, *helpers, "**/internal/{lifecycle,chat,tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/ops }]
        lifecycle:
          files: [*tests, *helpers, "**/internal/{chat,tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/lifecycle }]
        chat:
          files: [*tests, *helpers, "**/internal/{tool,memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/chat }]
        tool:
          files: [*tests, *helpers, "**/internal/{memory,session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/tool }]
        memory:
          files: [*tests, *helpers, "**/internal/{session,workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/memory }]
        session:
          files: [*tests, *helpers, "**/internal/{workspace,agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/session }]
        workspace:
          files: [*tests, *helpers, "**/internal/{agent,knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/workspace }]
        agent:
          files: [*tests, *helpers, "**/internal/{knowledge,auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/agent }]
        knowledge:
          files: [*tests, *helpers, "**/internal/{auth,llm,platform}/**"]
          deny: [{ pkg: roost/internal/knowledge }]
        auth:
          files: [*tests, *helpers, "**/internal/{llm,platform}/**"]
          deny: [{ pkg: roost/internal/auth }]
        llm:
          files: [*tests, *helpers, "**/internal/platform/**"]
          deny: [{ pkg: roost/internal/llm }]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [roost]
