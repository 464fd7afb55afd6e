# Go templates with Sprig's and Argo CD's functions. `parameters` is one element of a list generator.
# Argo CD and wavedeck give the same text for each of `templates`, and both fail on each of `errors`.
parameters:
  name: Shop_Front.EU
  branch: feature/JIRA-123--Add the new checkout page, with vouchers and gift cards
  path: apps/shop/overlays/prod.yaml
  url: https://deploy@git.example.com:8443/team/my%20shop.git?ref=main#top
  version: v1.4.2-rc.1+build.7
  blank: ""
  accents: Ünï ßtraße
  markup: <a href="x">Tom & Jerry's</a>
  lines: "one\n  two\n"
  replicas: 3
  ratio: 0.25
  million: 1000000
  zero: 0
  enabled: true
  disabled: false
  nothing: null
  zones: [b, a, c, a]
  mixed: [1, two, null, true, "", {k: v}]
  none: []
  labels: {team: shop, app.kubernetes.io/name: front}
  values:
    image: {repository: shop, tag: "1.10", pullPolicy: null}
    ports: [{name: http, port: 80}, {name: https, port: 443}]
    debug: false
    extra: {}
  defaults:
    image: {tag: latest, registry: example.com}
    debug: true
    ports: []

templates:
  fields: '{{ .name }} {{ .values.image.tag }} {{ $.labels.team }} {{ (index .values.ports 1).port }}'
  scalars: '{{ .replicas }} {{ .ratio }} {{ .million }} {{ .enabled }} {{ .mixed }} {{ .values }}'
  missing: '{{ .nothing }} {{ .absent }} {{ .absent.deeper }} {{ index .labels "absent" }} {{ print .absent }}'
  constants: '{{ 0x1f }} {{ 017 }} {{ 1_000 }} {{ 1e3 }} {{ -.5 }} {{ ''a'' }} {{ "\u00e9\x41\101\t" }} {{ `a\n` }}'
  trimming: "a \n {{- /* comment */ -}} \n b {{- 1 }} {{ 2 -}} c"
  conditions: '{{ if .zero }}a{{ else if .none }}b{{ else }}c{{ end }}{{ with .blank }}d{{ else with .name }}{{ . }}{{ end }}'
  ranges: '{{ range $i, $z := .zones }}{{ $i }}{{ $z }}{{ end }} {{ range $k, $v := .labels }}{{ $k }}={{ $v }},{{ end }}'
  range-flow: '{{ range 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 4 }}{{ break }}{{ end }}{{ . }}{{ end }}{{ range .absent }}{{ else }}none{{ end }}'
  variables: '{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ $x := 3 }}{{ $x }}{{ end }}{{ $x }}'
  named-templates: '{{ define "t" }}<{{ . }}>{{ end }}{{ template "t" .name }}{{ template "t" }}{{ block "b" .ratio }}{{ $ }}{{ end }}'
  logic: '{{ and .name .zero (fail "x") }} {{ or .blank .absent "z" }} {{ not .none }} {{ .name | and 1 }}'
  comparisons: '{{ eq .replicas 3.0 }} {{ eq "a" "b" "a" }} {{ ne .absent "a" }} {{ lt .ratio 0.5 }} {{ le 1 (add 0 1) }} {{ gt "b" "a" }} {{ ge 1 2 }}'
  len-and-index: '{{ len .accents }} {{ len .labels }} {{ index .labels "app.kubernetes.io/name" }} {{ index .name 0 }}'
  call: '{{ if false }}{{ call .name }}{{ uuidv4 }}{{ end }}not taken'
  print: '{{ print 1 2 "a" 3 nil }} {{ println "a" 1 }}'
  printf: '{{ printf "%s-%03d|%-6s|%6.2f|%q|%x|%#x|%t|%v|%T|%e|%g|%c|%%" "a" 7 "b" .ratio .accents "hi" 255 true .zones .ratio .million .million 65 }}'
  printf-mistakes: '{{ printf "%d %s %s %d" .replicas .replicas .absent }} {{ printf "%s" "a" 1 }} {{ printf "%[2]s%[1]s" "a" "b" }}'
  escapers: '{{ html .markup }} {{ js .markup }} {{ urlquery .markup .accents }}'
  case: '{{ lower .accents }} {{ upper .accents }} {{ title "a b-c_d" }} {{ untitle "AB CD" }} {{ swapcase .name }}'
  word-case: '{{ camelcase "http_server-NAME" }} {{ snakecase "HTTPServer2xxOK" }} {{ kebabcase "Bld4Floor3rd a.B" }}'
  trim: '{{ trim .lines }}|{{ trimAll "-_" "-_a-b_" }}|{{ trimall "a" "aba" }}|{{ trimPrefix "apps/" .path }}|{{ trimSuffix ".yaml" .path }}'
  tests: '{{ contains "shop" .path }} {{ hasPrefix "apps" .path }} {{ hasSuffix "x" .path }} {{ hello }}'
  cutting: '{{ trunc 4 .name }} {{ trunc -2 .name }} {{ substr 5 10 .name }} {{ substr 5 -1 .name }} {{ abbrev 9 .branch }} {{ abbrevboth 9 12 .branch }}'
  building: '{{ repeat 3 "ab" }} {{ replace "/" "-" .path }} {{ cat "a" nil 1 }} {{ plural "one" "many" 2 }} {{ nospace .branch }} {{ initials .branch }}'
  quoting: '{{ quote .markup .replicas .nothing .lines }} {{ squote .name 1 }} {{ toString .absent }} {{ toStrings .mixed }}'
  indenting: '{{ indent 2 .lines }}|{{ nindent 4 .lines }}'
  wrapping: '{{ wrap 12 .branch }} {{ wrapWith 12 "|" .branch }}'
  splitting: '{{ splitList "/" .path }} {{ (split "/" .path)._1 }} {{ splitn "/" 2 .path }} {{ splitList "" "abc" }} {{ join "," .mixed }}'
  normalize: '{{ normalize .name }} {{ normalize .branch }} {{ normalize .accents }}'
  slugify: '{{ slugify .branch }} {{ slugify 23 .branch }} {{ slugify 23 false .branch }} {{ .name | slugify }}'
  defaults: '{{ .absent | default "d" }} {{ default 1 .zero }} {{ default true .disabled }} {{ empty .none }} {{ coalesce .blank .nothing .name }}'
  choices: '{{ all 1 .name }} {{ any 0 .blank }} {{ ternary "a" "b" .enabled }} {{ deepEqual (list 3) (list .replicas) }}'
  types: '{{ typeOf .replicas }} {{ typeOf (split "" "") }} {{ typeIs "int64" (add 1) }} {{ typeIsLike "int" 1 }} {{ kindOf .zones }} {{ kindIs "invalid" .absent }}'
  conversions: '{{ int .ratio }} {{ int "0x10" }} {{ int64 .million }} {{ float64 "1.5" }} {{ atoi "010" }} {{ atoi "x" }} {{ toDecimal "0644" }}'
  integers: '{{ add .replicas 1 "2" }} {{ add1 1 }} {{ sub 1 3 }} {{ mul 2 3 4 }} {{ div 7 2 }} {{ mod -7 2 }} {{ max 1 5 }} {{ biggest 2 1 }} {{ min 4 .ratio }}'
  floats: '{{ addf 0.1 0.2 }} {{ add1f .ratio }} {{ subf 1 0.9 }} {{ mulf 1.1 1.1 }} {{ divf 2 3 }} {{ maxf 1 2.5 }} {{ minf 1 2.5 }}'
  rounding: '{{ ceil .ratio }} {{ floor -1.5 }} {{ round 1.2345 2 }} {{ round -1.2 0 }} {{ round 1.3 0 0.2 }}'
  sequences: '{{ until 3 }} {{ until -2 }} {{ untilStep 1 10 4 }} {{ seq 3 }} {{ seq 2 -1 }} {{ seq 0 5 12 }}'
  list-ends: '{{ first .zones }} {{ last .zones }} {{ rest .zones }} {{ initial .zones }} {{ first .none }} {{ rest .none | toJson }}'
  list-building: '{{ list 1 "a" }} {{ tuple }} {{ append .zones 1 }} {{ push .none 1 }} {{ prepend .zones 1 }} {{ concat .zones .mixed }}'
  list-filters: '{{ reverse .zones }} {{ uniq .zones }} {{ compact .mixed }} {{ without .zones "a" }} {{ has "c" .zones }} {{ has 1 .mixed }}'
  list-parts: '{{ slice .zones 1 3 }} {{ slice .zones 2 }} {{ chunk 3 .zones }} {{ sortAlpha .zones }}'
  sort-in-place: '{{ $l := splitList "," "b,a" }}{{ $_ := sortAlpha $l }}{{ $l }}'
  must-lists: '{{ mustFirst .zones }} {{ mustLast .zones }} {{ mustRest .zones }} {{ mustInitial .zones }} {{ mustAppend .none 1 }} {{ mustPush .none 1 }} {{ mustPrepend .none 1 }}'
  must-list-filters: '{{ mustReverse .zones }} {{ mustUniq .zones }} {{ mustCompact .mixed }} {{ mustWithout .zones "a" }} {{ mustHas 1 .absent }} {{ mustSlice .zones 3 }} {{ mustChunk 2 .zones }}'
  dict-reading: '{{ get .labels "team" }}|{{ get .labels "x" }}|{{ hasKey .absent "x" }}|{{ dig "image" "tag" "d" .values }}|{{ dig "x" "y" "d" . }}|{{ pluck "debug" .values .defaults }}'
  dict-building: '{{ dict "a" 1 2 }} {{ pick .values "debug" }} {{ omit .labels "team" }} {{ keys .values | sortAlpha }} {{ values .labels | sortAlpha }}'
  set-in-place: '{{ $d := dict "x" 0 }}{{ $alias := $d }}{{ range .zones }}{{ $_ := set $d . true }}{{ end }}{{ $_ := unset $d "x" }}{{ $alias }}'
  merge: '{{ $d := deepCopy .values }}{{ $_ := merge $d .defaults }}{{ $d }} {{ mustMerge (dict "a" 1) (dict "a" 2 "b" nil) }}'
  merge-overwrite: '{{ mergeOverwrite (mustDeepCopy .values) .defaults }} {{ mustMergeOverwrite (dict "a" 1) (dict "a" 0 "b" nil) }}'
  paths: '{{ base .path }} {{ dir .path }} {{ ext .path }} {{ clean "a//b/../../../c/" }} {{ isAbs .path }} {{ base "" }} {{ dir "/a" }}'
  os-paths: '{{ osBase "a/b/" }} {{ osDir "a" }} {{ osExt "a.b/c" }} {{ osClean "/../a" }} {{ osIsAbs "/" }}'
  regex-finding: '{{ regexMatch "^\\w+$" "é" }} {{ regexFind "[A-Z]+-\\d+" .branch }} {{ regexFindAll "[a-z]+" .path 2 }} {{ regexFindAll "x{" "y" -1 | toJson }}'
  regex-replacing: '{{ regexReplaceAll "(\\w+)/(?P<n>\\w+)" .path "${n}_$1_$$-$2" }} {{ regexReplaceAllLiteral "a*" "baac" "$1" }}'
  regex-splitting: '{{ regexSplit "[/.]" .path -1 }} {{ regexSplit "" "abc" 2 }} {{ regexQuoteMeta "a.b-c[d]" }}'
  must-regex: '{{ mustRegexMatch "(?i)A" "a" }} {{ mustRegexFind "[[:upper:]]+" .name }} {{ mustRegexFindAll "." "ab" -1 }} {{ mustRegexReplaceAll "\\b" "a b" "|" }} {{ mustRegexReplaceAllLiteral "\\Q.\\E" "a.b" "-" }} {{ mustRegexSplit "a" "bab" -1 }}'
  encodings: '{{ b64enc .accents }} {{ b64dec "aGk=" }} {{ b32enc .name }} {{ b32dec "NBUQ====" }}'
  checksums: '{{ sha1sum .name }} {{ sha256sum .name }} {{ sha512sum .name }} {{ adler32sum .name }}'
  to-json: '{{ toJson .values }} {{ toJson .markup }} {{ toRawJson .markup }} {{ toJson (list .million 1e21 1e-7 .absent) }}'
  to-pretty-json: '{{ toPrettyJson .values }} {{ mustToPrettyJson .none }} {{ mustToJson .lines }} {{ mustToRawJson .mixed }}'
  from-json: '{{ fromJson "{\"a\":[1000000,null]}" }} {{ fromJson "{" }} {{ mustFromJson "1.5" }}'
  to-yaml: '{{ toYaml . }}'
  to-yaml-quoting: '{{ list "yes" "1e3" "0o7" "1:30" "2024-01-02" "a: b" "- a" "#" " a" "a\tb" "a\n\n" " a\nb" "~" "😀" | toYaml }}'
  to-yaml-layout: '{{ dict "a10" (list (list 1 2) dict) "a9" (repeat 3 .branch) "B" 1e20 "_" 123456789.5 | toYaml }}'
  from-yaml: '{{ fromYaml "a: &x {b: yes, c: 010}\nd:\n  <<: *x\n  c: ''1''\n1: ~" }} {{ fromYamlArray "- 1e6\n- a" }} {{ fromYaml "" }}'
  semver: '{{ $v := semver .version }}{{ $v }} {{ $v.Major }} {{ $v.Minor }} {{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }} {{ $v.IncMinor }} {{ semver "1.5" | $v.Compare }}'
  semver-compare: '{{ semverCompare ">=1.4" .version }} {{ semverCompare ">=1.4.0-0, <2" .version }} {{ semverCompare "~1.2 || ^0.3" "0.3.9" }} {{ semverCompare "1 - 2.x" "2.9" }}'
  urls: '{{ urlParse .url }} {{ urlParse .url | urlJoin }} {{ urlJoin (dict "scheme" "https" "host" "a" "path" "b c") }}'
  dates: '{{ date "Mon Jan _2 15:04:05 MST 2006" 1700000000 }} {{ htmlDate 0 }} {{ htmlDateInZone 0 "UTC" }} {{ dateInZone "3:04PM Z07:00" 0 "UTC" }} {{ date_in_zone "06.002" 0 "" }}'
  date-parsing: '{{ toDate "2006-01-02" "2024-02-29" }} {{ toDate "2006" "x" }} {{ mustToDate "2006-01-02T15:04:05Z07:00" "2024-02-29T01:02:03.5+02:00" | unixEpoch }}'
  date-changing: '{{ $t := toDate "2006" "2024" }}{{ dateModify "-1.5h" $t }} {{ date_modify "x" $t }} {{ (mustDateModify "36h" $t).Format "Jan 2" }} {{ (must_date_modify "1s" $t).Unix }}'
  durations: '{{ duration "3725" }} {{ duration 60 }} {{ duration (int64 60) }} {{ durationRound "49h" }} {{ durationRound "1h" }}'

errors:
  number-for-string: '{{ upper .replicas }}'
  missing-for-string: '{{ .absent | lower }}'
  int64-for-int: '{{ repeat (add 1 1) "a" }}'
  float-against-int: '{{ eq .replicas 3 }}'
  field-of-null: '{{ .nothing.deeper }}'
  slice-of-string: '{{ slice .name 0 2 }}'
  dict-function-on-split: '{{ hasKey (split "/" .path) "_0" }}'
  removed-function: '{{ if false }}{{ env "HOME" }}{{ end }}'
  missing-end: '{{ if .enabled }}a'
  fail: '{{ fail "no" }}'
