# Ruby is used only for test programs, which do odd things on purpose. So only likely mistakes and layout count.
AllCops:
  DisabledByDefault: true
  NewCops: disable
  SuggestExtensions: false
  TargetRubyVersion: 3.1
  Exclude: ['**/node_modules/**/*']
Layout:
  Enabled: true
Layout/LineLength:
  Max: 110
Lint:
  Enabled: true
Lint/EmptyClass:
  Enabled: false
Lint/UselessTimes:
  Enabled: false
