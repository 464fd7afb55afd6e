title: Namespaces and CRDs move ahead
terms:
  - term: CRD
    means: A CustomResourceDefinition. It defines a custom kind, and no object of that kind can be made before it.
  - term: User
    means: For a Namespace, an object that is in it. For a CRD, an object of its kind. A hook counts too.
  - term: Hoisting
    means: >-
      A Namespace or a CRD that would come after its first user is moved to just before that user, into its phase and
      wave. One that already comes earlier stays where it is. No other kind is moved.
argocd: It moves Namespaces and CRDs in the same way. In the Application's list of resources, each keeps the wave of its annotation.
scenes:
  - stage: [open late-namespace]
    say: The Namespace tools is in wave 5. A PreSync hook runs in it.
    predict:
      question: When is the Namespace created?
      choices: [In wave 5, First in wave 0, Just before the hook]
      answer: 3
      covered: true
      because: The hook is its first user, so the Namespace moved into the PreSync phase, just ahead of that.
    task: Press {run}, find the note about the Namespace in the dialog, and press y.
    goal: [order +ns/tools +job/migrate +cm/settings, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open late-crd]
    say: The CRD for Widgets is in wave 5. A Widget and a Deployment are in wave 2.
    predict:
      question: In which order are they created?
      choices: ["CRD, Deployment, Widget", "Deployment, CRD, Widget", "Deployment, Widget, CRD"]
      answer: 2
      covered: true
      because: >-
        A custom kind is last in its wave, so the Widget follows the Deployment. The CRD moved to just before the
        Widget, and no further.
    task: Press {run} and y.
    goal: [order +deploy/api +crd/widgets.example.com +widget/dial, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  late-namespace: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: tools
      annotations: {argocd.argoproj.io/sync-wave: "5"}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      namespace: tools
      annotations: {argocd.argoproj.io/hook: PreSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}
  late-crd: |
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: widgets.example.com
      annotations: {argocd.argoproj.io/sync-wave: "5"}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    ---
    apiVersion: example.com/v1
    kind: Widget
    metadata:
      name: dial
      annotations: {argocd.argoproj.io/sync-wave: "2"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "2"}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
