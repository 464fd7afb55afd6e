title: Apps as a graph
terms:
  - term: Application
    means: The object that defines an app, by naming its source.
  - term: App of apps
    means: >-
      An app whose manifests are Applications. Those are its children, and can have waves like any other object.
  - term: Edge
    means: >-
      One app waits for another that it names in argocd.argoproj.io/depends-on-app. The graph draws an app to the
      right of those that it waits for.
argocd: >-
  It creates the child Applications wave by wave, but by default does not wait for their health, so a broken child holds
  up nothing. It waits only if you add a health check for Applications. It ignores depends-on-app.
scenes:
  - only: wavedeck
    stage: [open waves]
    say: certs and metrics are a wave ahead of shop. shop needs only certs. metrics will fail.
    predict:
      question: Is shop deployed?
      choices: ["Yes", "No"]
      answer: 2
      covered: true
      because: In wavedeck, an app waits for every app in the waves before it, whether it needs that or not.
    task: Press {run} and y to sync all the apps, and watch the graph.
    goal: [ended metrics failed, ended shop blocked]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - only: wavedeck
    stage: [open edges]
    say: The same apps, without waves. shop depends on certs. metrics will fail again.
    predict:
      question: Is shop deployed?
      choices: ["Yes", "No"]
      answer: 1
      covered: true
      because: An edge waits only for what it names. A failure stops what depends on it, and nothing else.
    task: Press {run} and y.
    goal: [ended metrics failed, order +deploy/certs +deploy/shop, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - only: argocd
    stage: [open waves]
    say: These are the children of an app of apps. certs and metrics are a wave ahead of shop. metrics will fail.
    predict:
      question: Is shop deployed?
      choices: ["Yes", "No"]
      answer: 1
      covered: true
      because: >-
        By default an Application has no health check. So its wave is done as soon as the object exists, whatever
        becomes of the app.
    task: Press {run} and y to sync all the apps, and watch the graph.
    goal: [present job/metrics, healthy deploy/shop]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  waves: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: certs
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: certs}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: metrics
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: metrics}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: shop}}
  edges: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: certs}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: certs}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: metrics}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: metrics}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: shop
      annotations: {argocd.argoproj.io/depends-on-app: certs}
    spec: {project: default, source: {repoURL: "https://git.example.com/apps.git", path: shop}}
  certs: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: certs}
    spec: {template: {spec: {containers: [{name: main, image: "certs:1"}]}}}
  metrics: |
    apiVersion: batch/v1
    kind: Job
    metadata: {name: metrics}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "metrics:failing"}]}}}
  shop: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop}
    spec: {template: {spec: {containers: [{name: main, image: "shop:1"}]}}}
