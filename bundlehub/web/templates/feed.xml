<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>New Symfony bundles</title>
  <id>{{ url_for('api.feed', _external=true) }}</id>
  <link rel="self" href="{{ url_for('api.feed', _external=true) }}"/>
  <link href="{{ url_for('lists.ranking', sort='newest', _external=true) }}"/>
  <author><name>bundlehub</name></author>
  <updated>{{ updated.isoformat(timespec="seconds") }}</updated>
  {% for bundle in bundles %}
  {% set url = url_for('bundle.page', slug=bundle.name|slug, _external=true) %}
  <entry>
    <title>{{ bundle.name|line }}</title>
    <id>{{ url }}</id>
    <link href="{{ url }}"/>
    <updated>{{ bundle.added_at.isoformat(timespec="seconds") }}</updated>
    <summary type="text">{{ bundle.description|line|truncate(600) }}</summary>
  </entry>
  {% endfor %}
</feed>
