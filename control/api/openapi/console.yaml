paths:
  /:
    get:
      operationId: getConsole
      summary: The console's page
      security: []
      responses:
        <<: *errors
        "200": {description: The file., content: {text/html: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/TooMany"}
  /console.js:
    get:
      operationId: getConsoleScript
      summary: The console's script
      security: []
      responses:
        <<: *errors
        "200": {description: The file., content: {text/javascript: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/TooMany"}
  /console.css:
    get:
      operationId: getConsoleStyles
      summary: The console's styles
      security: []
      responses:
        <<: *errors
        "200": {description: The file., content: {text/css: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/TooMany"}
  /icon.svg:
    get:
      operationId: getConsoleIcon
      summary: The console's icon
      security: []
      responses:
        <<: *errors
        "200": {description: The file., content: {image/svg+xml: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/TooMany"}
