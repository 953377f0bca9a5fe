openapi: 3.1.0
info:
  title: keytune
  version: 0.1.0.dev0
paths:
  /health:
    get:
      tags:
      - service
      summary: Health
      operationId: health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                additionalProperties:
                  type: string
                type: object
                title: Response Health
  /v1/models:
    get:
      tags:
      - models
      summary: List Models
      description: The starter, the owner's models, and the caller's own.
      operationId: list_models
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                items:
                  $ref: '#/components/schemas/StoredModel'
                type: array
                title: Response List Models
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    type: string
                    title: Type
                    default: about:blank
                  title:
                    type: string
                    title: Title
                  status:
                    type: integer
                    title: Status
                  detail:
                    type: string
                    title: Detail
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    title: Senders
                    description: Whom to choose from, when an import needs one.
                type: object
                required:
                - title
                - status
                - detail
                title: Problem
      security:
      - HTTPBearer: []
    post:
      tags:
      - models
      summary: Upload Model
      description: A GGUF as raw bytes. One sent with a session's token is private
        to that session.
      operationId: upload_model
      requestBody:
        content:
          application/octet-stream: {}
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredModel'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    type: string
                    title: Type
                    default: about:blank
                  title:
                    type: string
                    title: Title
                  status:
                    type: integer
                    title: Status
                  detail:
                    type: string
                    title: Detail
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    title: Senders
                    description: Whom to choose from, when an import needs one.
                type: object
                required:
                - title
                - status
                - detail
                title: Problem
      security:
      - HTTPBearer: []
  /v1/models/{model_id}:
    get:
      tags:
      - models
      summary: Get Model
      operationId: get_model
      security:
      - HTTPBearer: []
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          title: Model Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredModel'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
    delete:
      tags:
      - models
      summary: Delete Model
      operationId: delete_model
      security:
      - HTTPBearer: []
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          title: Model Id
      responses:
        '204':
          description: Successful Response
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions:
    get:
      tags:
      - sessions
      summary: List Sessions
      operationId: list_sessions
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                items:
                  $ref: '#/components/schemas/Session'
                type: array
                title: Response List Sessions
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    type: string
                    title: Type
                    default: about:blank
                  title:
                    type: string
                    title: Title
                  status:
                    type: integer
                    title: Status
                  detail:
                    type: string
                    title: Detail
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    title: Senders
                    description: Whom to choose from, when an import needs one.
                type: object
                required:
                - title
                - status
                - detail
                title: Problem
      security:
      - HTTPBearer: []
    post:
      tags:
      - sessions
      summary: Create Session
      operationId: create_session
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/SessionRequest'
              - type: 'null'
              title: Body
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewSession'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    type: string
                    title: Type
                    default: about:blank
                  title:
                    type: string
                    title: Title
                  status:
                    type: integer
                    title: Status
                  detail:
                    type: string
                    title: Detail
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    title: Senders
                    description: Whom to choose from, when an import needs one.
                type: object
                required:
                - title
                - status
                - detail
                title: Problem
      security:
      - HTTPBearer: []
  /v1/sessions/{session_id}:
    get:
      tags:
      - sessions
      summary: Get Session
      operationId: get_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
    patch:
      tags:
      - sessions
      summary: Change Session
      description: Change the base and keep the examples.
      operationId: change_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SessionChange'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
    delete:
      tags:
      - sessions
      summary: Delete Session
      description: Stop its run, and delete its text, versions and private models.
      operationId: delete_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '204':
          description: Successful Response
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/examples:
    post:
      tags:
      - examples
      summary: Add Examples
      description: Answers once the examples are on disk. With ids, sending a batch
        again is safe.
      operationId: add_examples
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: keep_secrets
        in: query
        required: false
        schema:
          type: boolean
          description: Store what looks like a secret, unless it is forgotten.
          default: false
          title: Keep Secrets
        description: Store what looks like a secret, unless it is forgotten.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExampleBatch'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Receipt'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
    delete:
      tags:
      - examples
      summary: Delete Examples
      description: By each example's time, or else by when it arrived. The versions
        stay as they are.
      operationId: delete_examples
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: from
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          description: Included. ISO 8601 or Unix time.
          title: From
        description: Included. ISO 8601 or Unix time.
      - name: to
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          description: Not included.
          title: To
        description: Not included.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/imports:
    post:
      tags:
      - examples
      summary: Import File
      description: A file as raw bytes. Importing it again, or a longer export of
        the same chat, adds only what is new.
      operationId: import_file
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: sender
        in: query
        required: false
        schema:
          type: string
          description: Whose messages to take from a chat.
          default: ''
          title: Sender
        description: Whose messages to take from a chat.
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          description: Answer as usual, but store nothing.
          default: false
          title: Dry Run
        description: Answer as usual, but store nothing.
      - name: keep_secrets
        in: query
        required: false
        schema:
          type: boolean
          description: Store what looks like a secret, unless it is forgotten.
          default: false
          title: Keep Secrets
        description: Store what looks like a secret, unless it is forgotten.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImportReceipt'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
      requestBody:
        required: true
        content:
          application/octet-stream: {}
  /v1/sessions/{session_id}/forget:
    post:
      tags:
      - examples
      summary: Forget
      description: Delete the examples that hold the phrase and every version, block
        the phrase, and queue a rebuild.
      operationId: forget
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ForgetRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Forgotten'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/train:
    post:
      tags:
      - runs
      summary: Train
      description: Queue a run on all the session's examples. With a run pending,
        the answer is that run.
      operationId: train
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Settings'
              - type: 'null'
              title: Settings
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/runs/{run_id}:
    get:
      tags:
      - runs
      summary: Get Run
      operationId: get_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/runs/{run_id}/cancel:
    post:
      tags:
      - runs
      summary: Cancel Run
      description: A running run stops within a step. One that has ended stays as
        it is.
      operationId: cancel_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/model:
    get:
      tags:
      - downloads
      summary: Download Model
      description: The merged GGUF. Version 0 is the base, which is served until a
        run succeeds.
      operationId: download_model
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: version
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 9007199254740991
            minimum: 0
          - type: 'null'
          description: By default the current one.
          title: Version
        description: By default the current one.
      - name: If-None-Match
        in: header
        required: false
        schema:
          type: string
          default: ''
          title: If-None-Match
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream:
              schema:
                type: string
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/adapter:
    get:
      tags:
      - downloads
      summary: Download Adapter
      description: The adapter alone, as a LoRA that llama.cpp applies to the base.
      operationId: download_adapter
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: version
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 9007199254740991
            minimum: 0
          - type: 'null'
          description: By default the current one.
          title: Version
        description: By default the current one.
      - name: If-None-Match
        in: header
        required: false
        schema:
          type: string
          default: ''
          title: If-None-Match
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream:
              schema:
                type: string
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
  /v1/sessions/{session_id}/predict:
    post:
      tags:
      - suggestions
      summary: Predict
      description: The words that the keyboard would offer, best first. It does not
        wait for a run.
      operationId: predict
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Prompt'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Suggestions'
        default:
          description: What went wrong.
          content:
            application/problem+json:
              schema:
                properties:
                  type:
                    default: about:blank
                    title: Type
                    type: string
                  title:
                    title: Title
                    type: string
                  status:
                    title: Status
                    type: integer
                  detail:
                    title: Detail
                    type: string
                  senders:
                    anyOf:
                    - additionalProperties:
                        type: integer
                      type: object
                    - type: 'null'
                    description: Whom to choose from, when an import needs one.
                    title: Senders
                required:
                - title
                - status
                - detail
                title: Problem
                type: object
components:
  schemas:
    Change:
      properties:
        before:
          type: number
          title: Before
          description: Of the model to be replaced; on general text, of the base.
        after:
          type: number
          title: After
          description: Of the new model's written file.
        low:
          type: number
          title: Low
          description: Where the 95 % interval of after - before starts.
        high:
          type: number
          title: High
          description: Where it ends.
      type: object
      required:
      - before
      - after
      - low
      - high
      title: Change
      description: One figure of two models on the same text.
    Deleted:
      properties:
        deleted:
          type: integer
          title: Deleted
        total:
          type: integer
          title: Total
      type: object
      required:
      - deleted
      - total
      title: Deleted
    ExampleBatch:
      properties:
        examples:
          items:
            anyOf:
            - type: string
            - $ref: '#/components/schemas/PostedText'
            - $ref: '#/components/schemas/PostedCorrection'
          type: array
          maxItems: 100000
          title: Examples
      type: object
      required:
      - examples
      title: ExampleBatch
    ForgetRequest:
      properties:
        phrase:
          type: string
          maxLength: 1000
          minLength: 1
          title: Phrase
      additionalProperties: false
      type: object
      required:
      - phrase
      title: ForgetRequest
    Forgotten:
      properties:
        deleted:
          type: integer
          title: Deleted
          description: Examples that held the phrase.
        total:
          type: integer
          title: Total
          description: Examples that remain.
        versions_deleted:
          type: integer
          title: Versions Deleted
        run:
          anyOf:
          - $ref: '#/components/schemas/Run'
          - type: 'null'
          description: The rebuild, if any example remains.
      type: object
      required:
      - deleted
      - total
      - versions_deleted
      - run
      title: Forgotten
    ImportReceipt:
      properties:
        added:
          type: integer
          title: Added
        total:
          type: integer
          title: Total
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          title: Skipped
        private:
          additionalProperties:
            type: integer
          type: object
          title: Private
          description: How many of the skipped were private, by kind.
        senders:
          additionalProperties:
            type: integer
          type: object
          title: Senders
          description: Who wrote in the file, and how many messages each.
        format:
          anyOf:
          - type: string
          - type: 'null'
          title: Format
          description: What the file was read as. Null while a sender must be chosen.
      type: object
      required:
      - added
      - total
      - skipped
      - private
      - senders
      - format
      title: ImportReceipt
    Metric:
      type: string
      enum:
      - loss
      - top1
      - top3
      - keystrokes_saved
      - autocorrect
      - general_loss
      - general_autocorrect
      title: Metric
    NewSession:
      properties:
        id:
          type: string
          title: Id
        created:
          type: string
          format: date-time
          title: Created
        model:
          type: string
          title: Model
          description: The base model's id.
        example_count:
          type: integer
          title: Example Count
        new_examples:
          type: integer
          title: New Examples
          description: Examples that arrived after the current version's run began.
        active_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Active Run
          description: The id of the run that is queued or running.
        current_version:
          type: integer
          title: Current Version
          description: 0 is the base.
        bytes_used:
          type: integer
          title: Bytes Used
          description: Its text, versions and private models.
        token:
          type: string
          title: Token
          description: Opens this session alone. It is shown only once.
      type: object
      required:
      - id
      - created
      - model
      - example_count
      - new_examples
      - active_run
      - current_version
      - bytes_used
      - token
      title: NewSession
    PostedCorrection:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - type: 'null'
          title: Id
          description: A repeated id is ignored.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
          description: ISO 8601 or Unix time. Without a zone, UTC.
        locale:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Locale
        context:
          type: string
          maxLength: 10000
          title: Context
          description: The text before the word.
        typed:
          type: string
          maxLength: 64
          title: Typed
          description: Empty if the word was only picked.
        committed:
          type: string
          maxLength: 64
          minLength: 1
          title: Committed
          description: The word to learn.
        taps:
          anyOf:
          - items:
              prefixItems:
              - type: number
                maximum: 1.0
                minimum: 0.0
              - type: number
                maximum: 1.0
                minimum: 0.0
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 64
          - type: 'null'
          title: Taps
          description: An [x, y] for each typed letter, from the top left.
        importance:
          type: integer
          maximum: 3.0
          minimum: -1.0
          title: Importance
          description: -1 typed as it is, 0 corrected automatically, 1 picked, 3 insisted
            on.
          default: 0
      type: object
      required:
      - context
      - typed
      - committed
      title: PostedCorrection
    PostedText:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - type: 'null'
          title: Id
          description: A repeated id is ignored.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
          description: ISO 8601 or Unix time. Without a zone, UTC.
        locale:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Locale
        text:
          type: string
          minLength: 1
          title: Text
      type: object
      required:
      - text
      title: PostedText
    Prompt:
      properties:
        context:
          type: string
          maxLength: 10000
          title: Context
          description: The text before the word.
        typed:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Typed
          description: Letters to complete or correct.
        version:
          anyOf:
          - type: integer
            maximum: 9007199254740991.0
            minimum: 0.0
          - type: 'null'
          title: Version
          description: By default the current one.
      additionalProperties: false
      type: object
      required:
      - context
      title: Prompt
    Receipt:
      properties:
        added:
          type: integer
          title: Added
        total:
          type: integer
          title: Total
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          title: Skipped
        private:
          additionalProperties:
            type: integer
          type: object
          title: Private
          description: How many of the skipped were private, by kind.
      type: object
      required:
      - added
      - total
      - skipped
      - private
      title: Receipt
    Report:
      properties:
        accepted:
          type: boolean
          title: Accepted
          description: Whether the model was written.
        reason:
          type: string
          title: Reason
          description: Why, or why not.
        held_out:
          type: integer
          title: Held Out
          description: Examples that it was judged on, and had not seen by then.
        figures:
          additionalProperties:
            $ref: '#/components/schemas/Change'
          propertyNames:
            $ref: '#/components/schemas/Metric'
          type: object
          title: Figures
          description: Each figure that could be measured.
        examples:
          type: integer
          title: Examples
          description: Examples used.
        skipped:
          type: integer
          title: Skipped
          description: Examples that are blank, or in a language that the model lacks.
        left_out:
          additionalProperties:
            type: integer
          type: object
          title: Left Out
          description: Examples with a secret or a forgotten phrase, by kind.
        new_words:
          type: integer
          title: New Words
          description: Words of the person's own that were taught on purpose.
        tokens:
          type: integer
          title: Tokens
          description: Tokens in the examples used.
        steps:
          type: integer
          title: Steps
          description: Updates made.
        first_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: First Loss
          description: Training loss at the first step, before any update.
        last_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Last Loss
          description: Mean training loss over the last tenth of the steps.
        tokens_per_s:
          anyOf:
          - type: number
          - type: 'null'
          title: Tokens Per S
          description: Target tokens a second, over all steps.
        seconds:
          type: number
          title: Seconds
          description: The whole run, judging and writing included.
        finetuning_count:
          type: integer
          title: Finetuning Count
          description: How often the model now in use has been tuned.
        history_line:
          anyOf:
          - type: string
          - type: 'null'
          title: History Line
          description: The line added to the written model's history.
        keyboard_problems:
          items:
            type: string
          type: array
          title: Keyboard Problems
          description: Why FUTO Keyboard would fail on the written model.
        settings:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - items:
                type: string
              type: array
          type: object
          title: Settings
          description: The options as they were resolved.
      type: object
      required:
      - accepted
      - reason
      - held_out
      - figures
      - examples
      - skipped
      - left_out
      - new_words
      - tokens
      - steps
      - first_loss
      - last_loss
      - tokens_per_s
      - seconds
      - finetuning_count
      - history_line
      - keyboard_problems
      - settings
      title: Report
      description: What a finished run did. It holds none of the text.
    Run:
      properties:
        id:
          type: string
          title: Id
        session:
          type: string
          title: Session
        created:
          type: string
          format: date-time
          title: Created
        settings:
          $ref: '#/components/schemas/Settings'
          description: As they were asked for.
        status:
          $ref: '#/components/schemas/RunStatus'
        progress:
          type: number
          title: Progress
        eta_s:
          anyOf:
          - type: number
          - type: 'null'
          title: Eta S
          description: Seconds of training left.
        report:
          anyOf:
          - $ref: '#/components/schemas/Report'
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
      type: object
      required:
      - id
      - session
      - created
      - settings
      - status
      - progress
      - eta_s
      - report
      - error
      title: Run
    RunStatus:
      type: string
      enum:
      - queued
      - running
      - succeeded
      - rejected
      - failed
      - cancelled
      title: RunStatus
    Session:
      properties:
        id:
          type: string
          title: Id
        created:
          type: string
          format: date-time
          title: Created
        model:
          type: string
          title: Model
          description: The base model's id.
        example_count:
          type: integer
          title: Example Count
        new_examples:
          type: integer
          title: New Examples
          description: Examples that arrived after the current version's run began.
        active_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Active Run
          description: The id of the run that is queued or running.
        current_version:
          type: integer
          title: Current Version
          description: 0 is the base.
        bytes_used:
          type: integer
          title: Bytes Used
          description: Its text, versions and private models.
      type: object
      required:
      - id
      - created
      - model
      - example_count
      - new_examples
      - active_run
      - current_version
      - bytes_used
      title: Session
    SessionChange:
      properties:
        model:
          type: string
          maxLength: 64
          title: Model
          description: A base model's id.
      additionalProperties: false
      type: object
      required:
      - model
      title: SessionChange
    SessionRequest:
      properties:
        model:
          type: string
          maxLength: 64
          title: Model
          description: A base model's id.
          default: starter
      additionalProperties: false
      type: object
      title: SessionRequest
    Settings:
      properties:
        preset:
          type: string
          enum:
          - auto
          - classic
          title: Preset
          description: auto is keytune's recipe, sized to the text; classic is the
            keyboard's own.
          default: auto
        steps:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 1.0
          - type: 'null'
          title: Steps
          description: Run exactly this many updates.
        epochs:
          anyOf:
          - type: number
            maximum: 1000.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Epochs
          description: Passes over the text, where steps is not given.
        batch:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Batch
          description: Rows computed at once.
        context:
          anyOf:
          - type: integer
            maximum: 2048.0
            minimum: 8.0
          - type: 'null'
          title: Context
          description: Tokens in a row.
        accumulate:
          anyOf:
          - type: integer
            maximum: 1024.0
            minimum: 1.0
          - type: 'null'
          title: Accumulate
          description: Batches averaged into one update.
        rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Rank
          description: The adapter's rank.
        head_rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Head Rank
          description: Its rank on the output head. Where only rank is given, that.
        alpha:
          anyOf:
          - type: number
            maximum: 1024.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Alpha
          description: The adapter's term is multiplied by alpha / rank.
        targets:
          anyOf:
          - items:
              type: string
              enum:
              - attn_q
              - attn_k
              - attn_v
              - attn_output
              - ffn_gate
              - ffn_up
              - ffn_down
              - output
            type: array
            minItems: 1
          - type: 'null'
          title: Targets
          description: The weights that get an adapter; output is the head.
        optimiser:
          anyOf:
          - type: string
            enum:
            - adamw
            - muon
          - type: 'null'
          title: Optimiser
          description: muon makes each factor's update orthogonal, which suits a short
            run.
        lr:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Lr
          description: The peak learning rate. auto fits its own to the run's length.
        warmup:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: 'null'
          title: Warmup
          description: Steps over which the rate rises.
        weight_decay:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Weight Decay
          description: Decoupled weight decay.
        clip:
          anyOf:
          - type: number
            maximum: 1000.0
            minimum: 0.0
          - type: 'null'
          title: Clip
          description: The limit on the gradient's global norm; 0 for none.
        scale:
          anyOf:
          - type: number
            maximum: 4.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Scale
          description: The model written is base + scale * adapter. With a gate, auto
            chooses it by measuring.
        replay:
          anyOf:
          - type: number
            maximum: 4.0
            minimum: 0.0
          - type: 'null'
          title: Replay
          description: Tokens of the base's own text trained on for each of the person's.
        anchor:
          anyOf:
          - type: number
            maximum: 0.9
            minimum: 0.0
          - type: 'null'
          title: Anchor
          description: The share of the base's own prediction in each target; less
            in a repeated phrase.
        layout:
          type: string
          enum:
          - auto
          - qwerty
          - qwertz
          - azerty
          title: Layout
          description: The keys on which typos are made. auto is the language's usual
            layout.
          default: auto
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          description: The same seed, text and options give the same weights.
          default: 0
        threads:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Threads
          description: The most threads to use. By default, the available cores, up
            to 8.
        method:
          type: string
          const: lora
          title: Method
          description: 'What is trained: an adapter.'
          default: lora
        device:
          type: string
          enum:
          - auto
          - cpu
          title: Device
          description: Where to train. Both choices mean the CPU.
          default: auto
        gate:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Gate
          description: Whether held-out text must approve the model.
      additionalProperties: false
      type: object
      title: Settings
      description: How to train. An option that is left out takes its value from the
        preset.
    Skipped:
      properties:
        index:
          type: integer
          title: Index
        reason:
          type: string
          title: Reason
      type: object
      required:
      - index
      - reason
      title: Skipped
    StoredModel:
      properties:
        name:
          type: string
          title: Name
        gguf_version:
          type: integer
          title: Gguf Version
        bytes:
          type: integer
          title: Bytes
        parameters:
          type: integer
          title: Parameters
        tensor_types:
          additionalProperties:
            type: integer
          type: object
          title: Tensor Types
        layers:
          type: integer
          title: Layers
        width:
          type: integer
          title: Width
        feed_forward:
          type: integer
          title: Feed Forward
        heads:
          type: integer
          title: Heads
        kv_heads:
          type: integer
          title: Kv Heads
        vocabulary:
          type: integer
          title: Vocabulary
        context:
          type: integer
          title: Context
        tied_output:
          type: boolean
          title: Tied Output
        languages:
          items:
            type: string
          type: array
          title: Languages
        features:
          items:
            type: string
          type: array
          title: Features
        finetuning_count:
          type: integer
          title: Finetuning Count
        history:
          items:
            type: string
          type: array
          title: History
        keyboard_problems:
          items:
            type: string
          type: array
          title: Keyboard Problems
        id:
          type: string
          title: Id
        sha256:
          type: string
          title: Sha256
        session:
          anyOf:
          - type: string
          - type: 'null'
          title: Session
      type: object
      required:
      - name
      - gguf_version
      - bytes
      - parameters
      - tensor_types
      - layers
      - width
      - feed_forward
      - heads
      - kv_heads
      - vocabulary
      - context
      - tied_output
      - languages
      - features
      - finetuning_count
      - history
      - keyboard_problems
      - id
      - sha256
      - session
      title: StoredModel
    Suggestion:
      properties:
        word:
          type: string
          title: Word
        probability:
          type: number
          title: Probability
      type: object
      required:
      - word
      - probability
      title: Suggestion
    Suggestions:
      properties:
        suggestions:
          items:
            $ref: '#/components/schemas/Suggestion'
          type: array
          title: Suggestions
      type: object
      required:
      - suggestions
      title: Suggestions
  securitySchemes:
    HTTPBearer:
      type: http
      scheme: bearer
